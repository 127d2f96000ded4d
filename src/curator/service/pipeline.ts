import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";

export const PIPELINED_MAX = 32;

const waitingOn = new WeakMap<Socket, number>();

/**
 * Begins a request once the one before it on its connection has been answered. Until then Node would not close
 * its response if the caller left, and whatever was being held for it would be held for ever.
 */
export function inOrder(response: ServerResponse, begin: () => void): void {
  if (response.socket) return void begin();
  const { socket } = response.req;
  const count = (by: number): number => {
    const waiting = (waitingOn.get(socket) ?? 0) + by;
    waitingOn.set(socket, waiting);
    return waiting;
  };
  if (count(1) > PIPELINED_MAX) return void socket.destroy();
  response.once("socket", () => {
    count(-1);
    // Node has yet to finish handing the connection over.
    process.nextTick(begin);
  });
}
