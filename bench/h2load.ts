import { type ChildProcess, execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Method } from "../src/client/etcd/methods.js";
import { frame } from "../src/wire/grpc.js";
import { makeDirectory } from "../test/support/directory.js";
import type { ServerProcess } from "../test/support/servers.js";
import { check } from "./measure.js";

const RUN_LIMIT_MS = 10 * 60_000;

const running = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

export interface Shape {
  readonly connections: number;
  /** Calls in flight on each connection. */
  readonly streams: number;
}

/** h2load does not read gRPC's status, so a call that was answered may have been refused. */
export interface Load {
  readonly answered: number;
  readonly perSecond: number;
  readonly responseBytes: number;
}

/** Sends one request over and over. */
export async function h2load<Request>(
  { url, metadata }: ServerProcess,
  method: Method<Request, unknown>,
  request: Request,
  { connections, streams }: Shape,
  amount: { count: number } | { durationMs: number },
): Promise<Load> {
  const directory = makeDirectory();
  const body = join(directory.path, "request");
  writeFileSync(body, frame(method.encode(request)));
  const flags = [
    ...["-c", `${connections}`, "-m", `${streams}`, "-d", body],
    ...("count" in amount ? ["-n", `${amount.count}`] : ["-D", `${amount.durationMs}ms`]),
    ...["-H", "content-type: application/grpc", "-H", "te: trailers", "--npn-list=h2"],
    ...Object.entries(metadata).flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
  ];
  const ended = promisify(execFile)("h2load", [...flags, url + method.path], { timeout: RUN_LIMIT_MS });
  running.add(ended.child);
  try {
    return parse((await ended).stdout);
  } finally {
    running.delete(ended.child);
    directory.remove();
  }
}

function parse(report: string): Load {
  const figure = (pattern: RegExp): number => {
    const value = Number(pattern.exec(report)?.[1]);
    check(value >= 0, `h2load's report has nothing like ${pattern}:\n${report}`);
    return value;
  };
  check(figure(/(\d+) failed/) === 0, `some of h2load's requests failed:\n${report}`);
  return {
    answered: figure(/(\d+) succeeded/),
    perSecond: figure(/([\d.]+) req\/s/),
    responseBytes: figure(/\((\d+)\) data/),
  };
}
