import { type ChildProcess, execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { makeDirectory } from "../harness/directory.js";
import type { ServerProcess } from "../harness/servers.js";
import type { Method } from "../src/client/engines/etcd/methods.js";
import { frame } from "../src/net/grpc.js";
import { check } from "./measure.js";
import type { Pace } from "./pace.js";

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
export interface Load extends Pace {
  readonly answered: number;
  readonly responseBytes: number;
}

/** Sends one request over and over. Latencies are kept only for a given count, which bounds them. */
export async function h2load<Request>(
  { url, metadata }: ServerProcess,
  method: Method<Request, unknown>,
  request: Request,
  { connections, streams }: Shape,
  amount: { count: number } | { durationMs: number },
): Promise<Load> {
  const directory = makeDirectory();
  const body = join(directory.path, "request");
  const log = "count" in amount ? join(directory.path, "log") : undefined;
  writeFileSync(body, frame(method.encode(request)));
  const flags = [
    ...["-c", `${connections}`, "-m", `${streams}`, "-d", body],
    ...("count" in amount ? ["-n", `${amount.count}`] : ["-D", `${amount.durationMs}ms`]),
    ...(log ? [`--log-file=${log}`] : []),
    ...["-H", "content-type: application/grpc", "-H", "te: trailers", "--npn-list=h2"],
    ...Object.entries(metadata).flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
  ];
  const ended = promisify(execFile)("h2load", [...flags, url + method.path], { timeout: RUN_LIMIT_MS });
  running.add(ended.child);
  try {
    return { ...parse((await ended).stdout), latenciesMs: log ? latenciesIn(log) : [] };
  } finally {
    running.delete(ended.child);
    directory.remove();
  }
}

/** A line of the log is a start, a status and a duration in microseconds. */
function latenciesIn(log: string): number[] {
  const lines = readFileSync(log, "utf8").trimEnd().split("\n");
  return lines.map((line) => Number(line.split("\t")[2]) / 1000);
}

function parse(report: string): Omit<Load, "latenciesMs"> {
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
