// On a peer connection each frame has gRPC's five-byte prefix, then a CRC-32 of the rest. TCP's own
// checksum is too weak to trust with bytes that become replicated state. An empty frame is a sign of life.
import type { Socket } from "node:net";
import { crc32 } from "node:zlib";
import { FrameReader, GrpcError } from "../../net/grpc.js";

/** Well above a full batch plus the largest entry. */
const FRAME_MAX_BYTES = 16 * 1024 * 1024;
/** Past this much unsent, frames are dropped, and Raft sends again what still matters. */
const BACKLOG_MAX_BYTES = 96 * 1024 * 1024;
const CHECKSUM_BYTES = 4;
const HEADER_BYTES = 5 + CHECKSUM_BYTES;
const JOINED_MAX_BYTES = 2048;

/** Frames written in one turn of the event loop leave in one system call. */
export function writeFrame(socket: Socket, frame: Uint8Array): void {
  if (!socket.writable || socket.writableLength > BACKLOG_MAX_BYTES) return;
  if (socket.writableCorked === 0) {
    socket.cork();
    process.nextTick(() => socket.uncork());
  }
  // A small frame is copied, because one piece costs a socket less than two.
  const joined = frame.length <= JOINED_MAX_BYTES;
  const start = Buffer.allocUnsafe(HEADER_BYTES + (joined ? frame.length : 0));
  start[0] = 0;
  start.writeUInt32BE(CHECKSUM_BYTES + frame.length, 1);
  start.writeUInt32BE(crc32(frame), 5);
  if (joined) start.set(frame, HEADER_BYTES);
  socket.write(start);
  if (!joined) socket.write(frame);
}

/** Calls back with each frame. At the first that is not one, it calls `onGarbage` and closes the socket. */
export function readFrames(
  socket: Socket,
  onFrame: (frame: Uint8Array) => void,
  onGarbage: (chunk: Buffer) => void,
): void {
  const reader = new FrameReader(FRAME_MAX_BYTES);
  socket.on("data", (chunk: Buffer) => {
    const frames = verified(reader, chunk);
    if (frames === undefined) {
      onGarbage(chunk);
      socket.destroy();
    }
    for (const frame of frames ?? []) if (frame.length > 0) onFrame(frame);
  });
}

function verified(reader: FrameReader, chunk: Buffer): Buffer[] | undefined {
  const frames: Buffer[] = [];
  try {
    for (const message of reader.push(chunk)) {
      const frame = message.subarray(CHECKSUM_BYTES);
      if (message.length < CHECKSUM_BYTES || message.readUInt32BE() !== crc32(frame)) return undefined;
      frames.push(frame);
    }
  } catch (error) {
    if (error instanceof GrpcError) return undefined;
    throw error;
  }
  return frames;
}
