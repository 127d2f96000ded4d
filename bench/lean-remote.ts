// Just enough HTTP for a simulated agent. With Node's own client, a fleet in one process costs more than the
// curator that it is meant to measure.
import { connect, type Socket } from "node:net";
import { endpointOf } from "../src/base/urls.js";
import { CuratorError } from "../src/curator/errors.js";
import type { RemoteRequest } from "../src/curator/remote.js";

export class LeanRemote {
  #index: number;
  #socket: Socket | undefined;
  #received = "";
  /** Given the whole response, or nothing if none will come. */
  #settle: ((response?: { head: string; body: string }) => void) | undefined;

  constructor(private readonly urls: readonly string[]) {
    this.#index = Math.floor(Math.random() * urls.length);
  }

  call({
    method,
    path,
    body,
    authorization = "none",
    limitMs,
  }: RemoteRequest): Promise<Record<string, unknown>> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.disconnect(), limitMs);
      this.#settle = (response) => {
        clearTimeout(timer);
        this.#settle = undefined;
        if (!response) return reject(new CuratorError("unknown-outcome", "no answer came"));
        const answer = JSON.parse(response.body);
        if (!answer.error) return resolve(answer);
        const challenge = /^www-authenticate: (.*)/im.exec(response.head)?.[1] ?? "";
        reject(new CuratorError(answer.error.kind, answer.error.message, { "www-authenticate": challenge }));
      };
      const headers = `host: 127.0.0.1\r\nauthorization: ${authorization}\r\ncontent-length: ${body.length}`;
      this.#socket ??= this.#connect();
      this.#socket.write(
        `${method} ${path} HTTP/1.1\r\n${headers}\r\ncontent-type: application/json\r\n\r\n${body}`,
      );
    });
  }

  nextCopy(): void {
    this.#index = (this.#index + 1) % this.urls.length;
    this.disconnect();
  }

  disconnect(): void {
    this.#socket?.destroy();
    this.#socket = undefined;
    this.#received = "";
    this.#settle?.();
  }

  #connect(): Socket {
    const socket = connect({ ...endpointOf(this.urls[this.#index] ?? ""), noDelay: true });
    socket.on("error", () => {}).on("close", () => this.#socket === socket && this.disconnect());
    return socket.on("data", (bytes) => {
      this.#received += bytes.toString("latin1");
      const [head = "", body] = this.#received.split("\r\n\r\n");
      if (body?.length !== Number(/^content-length: (\d+)/im.exec(head)?.[1])) return;
      this.#received = "";
      this.#settle?.({ head, body });
    });
  }
}
