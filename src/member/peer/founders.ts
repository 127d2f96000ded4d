import { create } from "@bufbuild/protobuf";
import { type Configuration, ConfigurationSchema, Role } from "../../wire/generated/configuration_pb.js";
import type { PeerAddress } from "./network.js";

/** Every release understands this, so founders agree on it whatever they run. They raise it afterwards. */
const FOUNDING_LEVEL = 1;

/** One item of `--initial-cluster`. */
export interface Founder {
  readonly name: string;
  readonly peerUrls: readonly string[];
}

/** Ids are written in hex wherever a person reads them, as etcd's tools do. */
export function hex(id: bigint): string {
  return id.toString(16);
}

/** `--initial-cluster` in one spelling, whatever order it was given in. */
export function spell(founders: readonly Founder[]): string {
  return founders
    .flatMap(({ name, peerUrls }) => peerUrls.map((url) => `${name}=${url}`))
    .sort()
    .join(",");
}

/** A founder's id comes from its name and address, so all know it before they have met. */
export function addressOf(founder: Founder): PeerAddress {
  return { id: hash(spell([founder])), name: founder.name, peerUrls: founder.peerUrls };
}

export function foundingConfiguration(
  founders: readonly PeerAddress[],
  incarnationOf: (id: bigint) => bigint,
): Configuration {
  const members = founders
    .map(({ id, name, peerUrls }) => {
      return {
        id,
        name,
        peerUrls: peerUrls.toSorted(),
        incarnation: incarnationOf(id),
        role: Role.VOTER,
        featureLevel: FOUNDING_LEVEL,
      };
    })
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  return create(ConfigurationSchema, { members, featureLevel: FOUNDING_LEVEL });
}

/** Equal only for the very same data directories, so it also stands for the list of them. */
export function clusterIdOf({ members }: Configuration): bigint {
  return hash(members.map(({ id, incarnation }) => `${id}/${incarnation}`).join());
}

/** 64-bit FNV-1a, never 0. */
function hash(text: string): bigint {
  let state = 0xcbf2_9ce4_8422_2325n;
  for (const byte of Buffer.from(text)) state = BigInt.asUintN(64, (state ^ BigInt(byte)) * 0x100_0000_01b3n);
  return state === 0n ? 1n : state;
}
