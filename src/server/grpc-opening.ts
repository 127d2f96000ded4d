// A connection's first bytes: which protocol they begin, and the one repair that they may need.
//
// etcdctl 3.4 and its Go library put a whole URL in `:authority` when they call one member, as for
// `endpoint status`. Node resets such a call because of the slashes, has no option to allow them, and
// shows nobody else a socket's bytes once it has it. Go in turn sends no call before it has the server's
// settings. So we send empty settings ourselves, mend the first call, and only then give Node the socket.
// Later calls refer to the first one's header by its index.
import type { Socket } from "node:net";
import { mark } from "../base/coverage.js";
import type { ClientLimits } from "./grpc-limits.js";
import { beginsTls } from "./tls/acceptor.js";

const latin1 = (text: string): Buffer => Buffer.from(text, "latin1");

/** No HTTP/1.1 method is named so. */
const HTTP2_START = latin1("PRI ");
const EMPTY_SETTINGS = latin1("\0\0\0\x04\0\0\0\0\0");
const SETTINGS_ACK = latin1("\0\0\0\x04\x01\0\0\0\0");
/** All that Go's gRPC sends before it waits. A client that has sent anything else goes straight to Node. */
const BARE_OPENING = Buffer.concat([latin1("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), EMPTY_SETTINGS]);
const FRAME_HEADER_BYTES = 9;
const HEADERS_TYPE = 1;

// In HPACK: the byte that starts a new `:authority`, the Huffman codes of "http://" and "https://" as far as
// they fill whole bytes, and the bits to flip there so that each slash becomes a dash.
const NEW_AUTHORITY = 0x41;
const SCHEMES = [
  { code: Buffer.from("9d29aee30c", "hex"), flips: Buffer.from("00000001c7", "hex") },
  { code: Buffer.from("9d29ad1718", "hex"), flips: Buffer.from("000000000e38", "hex") },
];

/** Calls back with the socket ready to be read from its start, unless it closes or has to be closed. */
export function readOpening(
  socket: Socket,
  limits: ClientLimits,
  opened: (protocol: "http2" | "http1" | "tls") => void,
): void {
  let bytes: Buffer = Buffer.alloc(0);
  let greeting: Greeting | undefined;

  const finish = (all: Buffer): void => {
    clearTimeout(deadline);
    socket.off("readable", read);
    socket.unshift(all);
    if (beginsTls(all)) opened("tls");
    else opened(all.subarray(0, HTTP2_START.length).equals(HTTP2_START) ? "http2" : "http1");
  };
  const read = (): void => {
    const chunk: Buffer | null = socket.read();
    if (!chunk) return;
    if (greeting) {
      greeting.push(chunk);
      if (greeting.complete) finish(greeting.bytes());
      else if (greeting.receivedBytes > limits.openingMaxBytes) socket.destroy();
      return;
    }
    bytes = Buffer.concat([bytes, chunk]);
    if (!bytes.equals(BARE_OPENING.subarray(0, bytes.length))) {
      finish(bytes);
    } else if (bytes.length === BARE_OPENING.length) {
      greeting = new Greeting();
      socket.write(EMPTY_SETTINGS);
    }
  };
  // A client that has acknowledged our settings is merely idle.
  const deadline = setTimeout(
    () => (greeting?.acknowledged ? finish(greeting.bytes()) : socket.destroy()),
    limits.arrivalMaxMs,
  );
  socket.once("close", () => clearTimeout(deadline));
  socket.on("readable", read);
}

/** The frames that follow our own settings, until the client has acknowledged them and sent one more. */
class Greeting {
  acknowledged = false;
  receivedBytes = 0;
  readonly #frames: Buffer[] = [];
  #rest: Buffer = Buffer.alloc(0);

  get complete(): boolean {
    return this.acknowledged && this.#frames.length > 0;
  }

  push(chunk: Buffer): void {
    this.receivedBytes += chunk.length;
    this.#rest = Buffer.concat([this.#rest, chunk]);
    while (!this.complete && this.#rest.length >= FRAME_HEADER_BYTES) {
      const length = FRAME_HEADER_BYTES + this.#rest.readUIntBE(0, 3);
      if (this.#rest.length < length) return;
      const frame = this.#rest.subarray(0, length);
      this.#rest = this.#rest.subarray(length);
      // Node did not send those settings, and would take their acknowledgement for an error.
      if (!this.acknowledged && frame.equals(SETTINGS_ACK)) this.acknowledged = true;
      else this.#frames.push(frame[3] === HEADERS_TYPE ? mendAuthority(frame) : frame);
    }
  }

  /** The connection so far, as Node is to see it. */
  bytes(): Buffer {
    return Buffer.concat([BARE_OPENING, ...this.#frames, this.#rest]);
  }
}

/** The lengths stay the same, so both sides' header tables stay in step. */
function mendAuthority(frame: Buffer): Buffer {
  for (const { code, flips } of SCHEMES) {
    const at = frame.indexOf(code, FRAME_HEADER_BYTES);
    if (frame[at - 2] !== NEW_AUTHORITY) continue;
    mark("grpc: mended a URL in :authority");
    frame.set(
      frame.subarray(at, at + flips.length).map((byte, index) => byte ^ (flips[index] ?? 0)),
      at,
    );
  }
  return frame;
}
