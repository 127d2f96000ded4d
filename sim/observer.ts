import type { Write } from "../src/raft/durable.js";
import type { Outgoing } from "../src/raft/raft.js";
import type { Machine, Run } from "./machine.js";

/**
 * Whoever watches the members: a checker, or a fault that waits for its moment. It is called from inside
 * production code, so it only looks, and leaves any action to a timer.
 */
export interface Observer {
  /** The member has opened and replayed its log. `machine.lastRun` is still the run before. */
  started?(run: Run): void;
  ticked?(run: Run): void;
  /** Once in each turn of the member's loop, with the Raft messages that it is about to send. */
  turned?(run: Run, messages: readonly Outgoing[]): void;
  /** Its commit index has risen from `afterIndex`. */
  committed?(run: Run, afterIndex: number): void;
  writing?(run: Run, write: Write): void;
  halted?(machine: Machine, error: unknown): void;
  /** The run is over, so histories are complete. */
  finished?(): void;
}

type Method = (...parameters: never[]) => unknown;

/** Puts a function around one object's method. Its class is left alone. */
export function wrap<Name extends string, Target extends Record<Name, Method>>(
  target: Target,
  name: Name,
  around: (
    proceed: () => ReturnType<Target[Name]>,
    ...parameters: Parameters<Target[Name]>
  ) => ReturnType<Target[Name]>,
): void {
  const original = target[name];
  const wrapped = (...parameters: Parameters<Target[Name]>): unknown =>
    around(() => Reflect.apply(original, target, parameters), ...parameters);
  Object.assign(target, { [name]: wrapped });
}

export function observe(run: Run, observers: readonly Observer[]): void {
  const { raft } = run.member;
  const { log } = raft;
  wrap(raft, "tick", (proceed) => {
    proceed();
    for (const observer of observers) observer.ticked?.(run);
  });
  wrap(raft, "takeMessages", (proceed) => {
    const messages = proceed();
    for (const observer of observers) observer.turned?.(run, messages);
    return messages;
  });
  wrap(raft, "takeWrite", (proceed) => {
    const write = proceed();
    if (write) for (const observer of observers) observer.writing?.(run, write);
    return write;
  });
  wrap(log, "commit", (proceed) => {
    const afterIndex = log.commitIndex;
    proceed();
    if (log.commitIndex > afterIndex) for (const observer of observers) observer.committed?.(run, afterIndex);
  });
  for (const observer of observers) observer.started?.(run);
  for (const observer of observers) observer.committed?.(run, log.base.index);
}
