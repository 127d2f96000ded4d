// Just enough HTTP/1.1. Node's own client costs more than the servers do, and shares their cores.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { check } from "../measure.js";

export interface Answer {
  readonly status: number;
  readonly index: number;
  readonly body: string;
}

/** Takes one request at a time. */
export class Connection {
  #received = "";
  #pending: { resolve(answer: Answer): void; reject(error: Error): void } | undefined;

  static async open(url: string): Promise<Connection> {
    const socket = connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
    await once(socket, "connect");
    return new Connection(socket);
  }

  private constructor(private readonly socket: Socket) {
    socket.setEncoding("latin1");
    socket.on("data", (text: string) => this.#receive(text));
    socket.on("error", (error) => this.#pending?.reject(error));
    socket.on("close", () => this.#pending?.reject(new Error("the connection closed")));
  }

  ask(method: string, path: string, body = ""): Promise<Answer> {
    this.socket.write(
      `${method} /v1/${path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
    });
  }

  /** Resolves to the body, which must come with 200. */
  async put(path: string, body = ""): Promise<string> {
    const answer = await this.ask("PUT", path, body);
    check(answer.status === 200, `PUT ${path} got ${answer.status}: ${answer.body}`);
    return answer.body;
  }

  close(): void {
    this.socket.destroy();
  }

  #receive(text: string): void {
    this.#received += text;
    const end = this.#received.indexOf("\r\n\r\n");
    if (end < 0) return;
    const [head, body] = [this.#received.slice(0, end), this.#received.slice(end + 4)];
    const length = /^content-length: (\d+)/im.exec(head)?.[1];
    if (length === undefined) this.socket.destroy(new Error(`an answer has no length:\n${head}`));
    else if (body.length >= Number(length)) {
      this.#received = "";
      const index = Number(/^x-consul-index: (\d+)/im.exec(head)?.[1]);
      this.#pending?.resolve({ status: Number(head.slice(9, 12)), index, body });
    }
  }
}

/** Opens so many, one after another so that no backlog overflows, and closes them after `use`. */
export async function withConnections<T>(
  url: string,
  count: number,
  use: (first: Connection, all: Connection[]) => Promise<T>,
): Promise<T> {
  const first = await Connection.open(url);
  const all = [first];
  try {
    while (all.length < count) all.push(await Connection.open(url));
    return await use(first, all);
  } finally {
    for (const connection of all) connection.close();
  }
}
