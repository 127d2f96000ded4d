// The numbers of HTTP/2 (RFC 9113).

export const PREFACE = Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "latin1");
export const FRAME_HEADER_BYTES = 9;
/** What every peer must take. The server neither sends nor allows more. */
export const PAYLOAD_MAX_BYTES = 16_384;
export const WINDOW_INITIAL_BYTES = 65_535;
export const WINDOW_MAX_BYTES = 2 ** 31 - 1;

export const FrameType = {
  DATA: 0,
  HEADERS: 1,
  PRIORITY: 2,
  RST_STREAM: 3,
  SETTINGS: 4,
  PUSH_PROMISE: 5,
  PING: 6,
  GOAWAY: 7,
  WINDOW_UPDATE: 8,
  CONTINUATION: 9,
} as const;

export const Flag = { END_STREAM: 1, ACK: 1, END_HEADERS: 4, PADDED: 8, PRIORITY: 32 } as const;

export const Setting = {
  HEADER_TABLE_SIZE: 1,
  ENABLE_PUSH: 2,
  MAX_CONCURRENT_STREAMS: 3,
  INITIAL_WINDOW_SIZE: 4,
  MAX_FRAME_SIZE: 5,
  MAX_HEADER_LIST_SIZE: 6,
} as const;

export const ErrorCode = {
  NONE: 0,
  PROTOCOL: 1,
  FLOW_CONTROL: 3,
  STREAM_CLOSED: 5,
  FRAME_SIZE: 6,
  REFUSED_STREAM: 7,
  COMPRESSION: 9,
  ENHANCE_YOUR_CALM: 11,
} as const;

/** A client's fault that ends its connection. The message goes to the client and the log, and quotes no input. */
export class Http2Error extends Error {
  override readonly name = "Http2Error";

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Ends the connection unless the client kept a rule. */
export function demand(kept: boolean, fault: string, code: number = ErrorCode.PROTOCOL): void {
  if (!kept) throw new Http2Error(code, fault);
}
