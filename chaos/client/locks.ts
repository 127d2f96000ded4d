// Takes a lock again and again, and under it uses the resource and writes to the store.
import { setTimeout as sleep } from "node:timers/promises";
import { outcomeOf } from "../../sim/check/register-call.js";
import { CandidacyEndedError, type Tenure, TenureEndedError } from "../../src/client/index.js";
import type { Actor } from "./actor.js";
import { FENCED } from "./protocol.js";

const TTL_MS = 3000;
const USE_SPACING_MS = 100;
/** How closely the end of a tenure is known. */
const LOOK_SPACING_MS = 20;

export async function contend(actor: Actor, lock: string): Promise<void> {
  const { client, finishing } = actor;
  while (!finishing.aborted) {
    const tenure = await client.lock(lock, { ttl: TTL_MS, signal: finishing }).catch((error) => {
      if (!finishing.aborted && !(error instanceof CandidacyEndedError)) outcomeOf(error);
    });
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
  const look = (): boolean => {
    const atMs = nowMs();
    const { held } = tenure;
    if (held) record.heldUntilMs = atMs;
    return held;
  };
  const looking = setInterval(look, LOOK_SPACING_MS);
  // Some outlast their TTL, and so depend on renewals.
  const endMs = heldFromMs + (dice.chance(0.15) ? dice.between(TTL_MS, 2 * TTL_MS) : dice.between(100, 800));
  while (look() && nowMs() < endMs && !actor.finishing.aborted) {
    if (actor.freezes.delete(name)) process.kill(process.pid, "SIGSTOP");
    tell({ type: "use", lock: name, token });
    void tenure.kv.put(`${FENCED}${name}`, `${token}`).catch((error) => {
      if (!(error instanceof TenureEndedError)) outcomeOf(error);
    });
    await sleep(USE_SPACING_MS);
  }
  clearInterval(looking);
  const released = tenure.release();
  const { kind, message }: TenureEndedError = tenure.signal.reason;
  tell({ type: "tenure", record, ending: kind, why: message });
  await released;
}
