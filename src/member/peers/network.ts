export interface PeerAddress {
  readonly id: bigint;
  readonly name: string;
  readonly peerUrls: readonly string[];
}

/** The way out to other members. It may lose, repeat, delay and reorder frames, and never blocks. */
export interface PeerNetwork {
  send(to: PeerAddress, frame: Uint8Array): void;
}

/** The way in, which the network calls. */
export interface PeerInbox {
  /** Returns a frame to send back on the same connection, if this one was turned away. */
  receive(frame: Uint8Array): Uint8Array | undefined;
  /** The link to this peer closed, and nothing listens at its address any more. */
  peerGone(id: bigint): void;
}
