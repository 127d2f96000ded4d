// Takes a lock again and again, and under it uses the resource and writes to the store.
import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf } from "../../sim/check/register-call.js";
import { CandidacyEndedError, type Tenure, TenureEndedError } from "../../src/client/index.js";
import type { Actor } from "./actor.js";
import { FENCED } from "./protocol.js";

const TTL_MS = 3000;
const TTL_STRETCH_MAX = 10;
const USE_SPACING_MS = 200;
/** How closely the end of a tenure is known. */
const LOOK_SPACING_MS = 20;

export async function contend(actor: Actor, lock: string): Promise<void> {
  const { client, finishing } = actor;
  for (let failures = 0; !finishing.aborted; ) {
    // Or nobody would ever win on a machine that is too slow for the TTL.
    const ttl = TTL_MS * Math.min(TTL_STRETCH_MAX, Math.max(1, failures));
    const tenure = await client.lock(lock, { ttl, signal: finishing }).catch((error) => {
      if (!finishing.aborted && !(error instanceof CandidacyEndedError)) outcomeOf(error);
    });
    failures = tenure?.held ? Math.max(0, failures - 1) : failures + 1;
    await (tenure ? hold(actor, tenure) : sleep(USE_SPACING_MS));
  }
}

async function hold(actor: Actor, tenure: Tenure): Promise<void> {
  const { dice, nowMs, tell } = actor;
  const { name, token } = tenure;
  // The clock is read first. `held` never turns true again, so it was true then too, however long the pause.
  const heldFromMs = nowMs();
  if (!tenure.held) return tenure.release();
  const record = { client: actor.name, name, token, heldFromMs, heldUntilMs: heldFromMs };
  let owedUntilMs = heldFromMs;
  let endedAtMs = Number.POSITIVE_INFINITY;
  tenure.signal.addEventListener("abort", () => {
    endedAtMs = nowMs();
  });
  const look = (): boolean => {
    const atMs = nowMs();
    const { held, remainingMs } = tenure;
    if (!held) return false;
    record.heldUntilMs = atMs;
    owedUntilMs = atMs + remainingMs;
    return true;
  };
  const looking = setInterval(look, LOOK_SPACING_MS);
  // Some outlast their TTL, and so depend on renewals.
  const endMs = heldFromMs + (dice.chance(0.15) ? dice.between(TTL_MS, 2 * TTL_MS) : dice.between(100, 800));
  let writes = 0;
  while (look() && nowMs() < endMs && !actor.finishing.aborted) {
    const frozen = actor.freezes.delete(name);
    if (frozen) {
      process.kill(process.pid, "SIGSTOP");
      look();
    }
    tell({ type: "use", lock: name, token });
    // Not awaited: the holder goes on using the resource while the store is silent.
    if (writes === 0 || frozen) {
      writes++;
      void write(tenure).then(() => writes--);
    }
    await sleep(USE_SPACING_MS);
  }
  clearInterval(looking);
  const released = tenure.release();
  const { kind, message }: TenureEndedError = tenure.signal.reason;
  // After a pause, news of the key's end can be read before the clock is.
  const ending = kind === "released" || endedAtMs < owedUntilMs ? kind : "expired";
  tell({ type: "tenure", record, ending, why: message });
  await released;
}

async function write({ kv, name, token }: Tenure): Promise<void> {
  await kv.put(`${FENCED}${name}`, `${token}`).catch((error) => {
    if (!(error instanceof TenureEndedError)) outcomeOf(error);
  });
}
