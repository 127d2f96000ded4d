import { create } from "@bufbuild/protobuf";
import {
  type Configuration,
  ConfigurationSchema,
  type Restoration,
  Role,
} from "../../protocol/generated/configuration_pb.js";
import type { PeerAddress } from "./network.js";

const LOW_HALF = 0xffff_ffffn;

/** One item of `--initial-cluster`. */
export interface Founder {
  readonly name: string;
  readonly peerUrls: readonly string[];
}

/** `--initial-cluster` in one spelling, whatever order it was given in. */
export function spell(founders: readonly Founder[]): string {
  return founders
    .flatMap(({ name, peerUrls }) => peerUrls.map((url) => `${name}=${url}`))
    .sort()
    .join(",");
}

/**
 * A founder's id comes from its name and address, so all know it before they have met. A backup changes the
 * low half, so that a restored founder is not the member whose name and address it takes.
 */
export function addressOf(founder: Founder, restoration?: Restoration): PeerAddress {
  const salt = restoration ? (restoration.fingerprint & LOW_HALF) | 1n : 0n;
  return { id: hash(spell([founder])) ^ salt, name: founder.name, peerUrls: founder.peerUrls };
}

/** Whether two ids are those of founders with one name and address, restored or not. */
export function sameFounder(one: bigint, other: bigint): boolean {
  return (one | LOW_HALF) === (other | LOW_HALF);
}

export function foundingConfiguration(
  founders: readonly PeerAddress[],
  incarnationOf: (id: bigint) => bigint,
  lowestLevel: number,
  restoration?: Restoration,
): Configuration {
  // A backup may hold what only its own level understands.
  const featureLevel = Math.max(1, lowestLevel, restoration?.featureLevel ?? 0);
  const members = founders
    .map(({ id, name, peerUrls }) => {
      return {
        id,
        name,
        peerUrls: peerUrls.toSorted(),
        incarnation: incarnationOf(id),
        role: Role.VOTER,
        featureLevel,
      };
    })
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  return create(ConfigurationSchema, { members, featureLevel, restoredFrom: restoration?.sourceCluster });
}

/** Equal only for the very same data directories, first revision and level, so it also stands for those. */
export function clusterIdOf({ members, featureLevel }: Configuration, restoration?: Restoration): bigint {
  const directories = members.map(({ id, incarnation }) => `${id}/${incarnation}`).join();
  const revision = restoration ? `@${restoration.revision}` : "";
  // Founders of level 1 leave it out.
  return hash(directories + revision + (featureLevel > 1 ? `#${featureLevel}` : ""));
}

/** 64-bit FNV-1a, never 0. */
function hash(text: string): bigint {
  let state = 0xcbf2_9ce4_8422_2325n;
  for (const byte of Buffer.from(text)) state = BigInt.asUintN(64, (state ^ BigInt(byte)) * 0x100_0000_01b3n);
  return state === 0n ? 1n : state;
}
