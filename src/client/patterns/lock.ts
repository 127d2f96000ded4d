import type { LockOptions, Tenure } from "../api.js";
import { aFunction, aSignal } from "../checks.js";
import { type Context, guarded } from "../context.js";
import { onAbort, scoped } from "../signals.js";
import { contend } from "./campaign.js";
import { candidateOf } from "./candidate.js";

/** Resolves to `undefined` only if the lock is taken and `wait` is false. */
export async function takeLock(
  context: Context,
  name: string,
  options: LockOptions,
  wait: boolean,
): Promise<Tenure | undefined> {
  const candidate = wait
    ? candidateOf(context, "lock()", name, options, { signal: aSignal, onWait: aFunction })
    : candidateOf(context, "tryLock()", name, options, { signal: aSignal });
  const { closing, warn } = context;
  const { onWait } = options;
  const taking = scoped([options.signal, closing], (signal) =>
    contend(
      context,
      {
        ...candidate,
        wait,
        signal,
        onWait: onWait && ((holder) => void guarded(() => onWait(holder), warn)),
      },
      warn,
      (controller) => {
        const unsubscribe = onAbort(closing, () => void controller.resign("its client was closed"));
        void controller.finished.then(unsubscribe);
        return controller.tenure;
      },
    ),
  );
  context.track(taking);
  return taking;
}
