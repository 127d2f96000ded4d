import { setTimeout as sleep } from "node:timers/promises";
import { fromBinary } from "@bufbuild/protobuf";
import { OptionError } from "../base/errors.js";
import { hex } from "../base/hex.js";
import type { Logger } from "../base/logger.js";
import { readPasswordFile } from "../base/password-file.js";
import { HaltError } from "../member/halt.js";
import type { Member } from "../member/member.js";
import { REQUEST_TIMEOUT_MS } from "../member/settings.js";
import { Certificates } from "../net/tls/certificates.js";
import type { Credentials } from "../protocol/access.js";
import { type JoinReport, type JoinRequest, memberPath } from "../protocol/admin.js";
import { AdminError, callAdmin } from "../protocol/admin-call.js";
import { ConfigurationSchema } from "../protocol/generated/configuration_pb.js";
import type { Config } from "./config/config.js";
import type { JoinAccess } from "./config/join-access.js";

/** Long enough for a cluster that is started at the same moment, or is electing a leader. */
const JOIN_MAX_MS = 60_000;
const RETRY_AFTER_MS = 250;

export function joinRequestOf({ description }: Member): JoinRequest {
  return { ...description, incarnation: hex(description.incarnation) };
}

export function enterBy(member: Member, { cluster, configuration }: JoinReport): void {
  member.welcome(
    BigInt(`0x${cluster}`),
    fromBinary(ConfigurationSchema, Buffer.from(configuration, "base64")),
  );
}

async function credentialsOf({ user, password, passwordFile }: JoinAccess): Promise<Credentials | undefined> {
  if (user === undefined) return undefined;
  if (password !== undefined) return { user, password };
  if (passwordFile !== undefined) return { user, password: await readPasswordFile(passwordFile) };
  throw new OptionError("--join-user needs --join-password-file, or TENURE_JOIN_PASSWORD");
}

/** Asks a cluster to add this member. Asking twice adds it once, so every failure to hear is tried again. */
export async function join(
  member: Member,
  { joinUrls: urls, joinAccess }: Config,
  logger: Logger,
  signal: AbortSignal,
): Promise<void> {
  const certificates = joinAccess.tls && (await Certificates.open(joinAccess.tls));
  const auth = await credentialsOf(joinAccess);
  const body = joinRequestOf(member);
  const causes = new Map<string, string>();
  for (
    const endMs = performance.now() + JOIN_MAX_MS;
    performance.now() < endMs;
    await sleep(RETRY_AFTER_MS)
  ) {
    for (const url of urls) {
      if (signal.aborted) return;
      try {
        const options = { body, timeoutMs: REQUEST_TIMEOUT_MS + 1000, signal, certificates, auth };
        enterBy(member, await callAdmin<JoinReport>(url, memberPath("join"), options));
        return;
      } catch (error) {
        if (!(error instanceof AdminError)) throw error;
        if (signal.aborted) return;
        if (!error.transient)
          throw new HaltError(
            "rejected",
            `cannot join: ${error.message.replace("(--user)", "(--join-user)")}`,
          );
        if (!causes.has(url))
          logger.warn({ url, cause: error.message }, "cannot join yet; will try for a minute");
        causes.set(url, error.message);
      }
    }
  }
  const why = [...causes.values()].join("; ");
  throw new HaltError(
    "rejected",
    `could not join in a minute (${why}). Give --join a client URL of a working cluster`,
  );
}
