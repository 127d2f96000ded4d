// Each change of membership, as a pure function from one configuration to the next.
import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { hex } from "../../base/hex.js";
import {
  type Configuration,
  ConfigurationSchema,
  type MemberRecord,
  MemberRecordSchema,
  Promotion,
  Role,
} from "../../protocol/generated/configuration_pb.js";
import { howToRejoin } from "../halt.js";

export const MEMBERS_MAX = 32;

export type ChangeRefusalKind =
  | "not-found"
  | "name-taken"
  | "url-taken"
  | "too-many"
  | "too-old"
  | "not-learner"
  | "non-voter"
  | "behind"
  | "quorum";

/** A change of membership that was not made. The message gives the reason. */
export class ChangeRefused extends Error {
  override readonly name = "ChangeRefused";

  constructor(
    readonly kind: ChangeRefusalKind,
    message: string,
  ) {
    super(message);
  }
}

/** Returns the next configuration, or the same one if it is already as asked. May throw `ChangeRefused`. */
export type Edit = (configuration: Configuration) => Configuration;

/** What a running member says of itself. */
export interface Description {
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly incarnation: bigint;
  readonly version: string;
  readonly featureLevel: number;
}

export interface Newcomer extends Description {
  /** Its wish never to vote, which outranks the place that was kept for it. */
  readonly nonVoter: boolean;
}

/** The ways to come in. Nobody comes in with a vote. */
export const ENTRANCES = {
  voter: { role: Role.LEARNER, promotion: Promotion.WHEN_CAUGHT_UP },
  learner: { role: Role.LEARNER, promotion: Promotion.BY_OPERATOR },
  joiner: { role: Role.LEARNER, promotion: Promotion.WHEN_STABLE },
  "non-voter": { role: Role.NON_VOTER, promotion: Promotion.BY_OPERATOR },
} as const;

export type Entrance = keyof typeof ENTRANCES;

/** A member that has not started has no name. */
export function labelOf({ id, name }: { readonly id: bigint; readonly name: string }): string {
  return name === "" ? hex(id) : name;
}

export function recordIn({ members }: Configuration, id: bigint): MemberRecord | undefined {
  return members.find((member) => member.id === id);
}

/** Keeps a place for a member that will start later. */
export function add(id: bigint, peerUrls: readonly string[], entrance: Entrance): Edit {
  return (configuration) => put(configuration, { id, peerUrls: peerUrls.toSorted(), ...ENTRANCES[entrance] });
}

/** Takes in a new data directory, in the place kept for its URLs or else a new one. Harmless to repeat. */
export function join(id: bigint, newcomer: Newcomer): Edit {
  return (configuration) => {
    if (configuration.members.some(({ incarnation }) => incarnation === newcomer.incarnation))
      return configuration;
    const place = placeFor(configuration, newcomer) ?? { id, ...ENTRANCES.joiner };
    const role = newcomer.nonVoter ? ENTRANCES["non-voter"] : {};
    return put(configuration, { ...place, ...attributesOf(configuration, newcomer), ...role });
  };
}

/** As `join`, but only into a place that was kept. */
export function claim(newcomer: Newcomer): Edit {
  return (configuration) => {
    const place = placeFor(configuration, newcomer);
    return place ? join(place.id, newcomer)(configuration) : configuration;
  };
}

/** The record that was added for these URLs and has not been claimed. */
export function placeFor({ members }: Configuration, { peerUrls }: Description): MemberRecord | undefined {
  return members.find(
    (member) => member.incarnation === 0n && member.peerUrls.join() === peerUrls.toSorted().join(),
  );
}

/** Records a member's new name, address or release. Its role is not among them. */
export function describe(id: bigint, description: Description): Edit {
  return (configuration) => update(configuration, id, attributesOf(configuration, description));
}

export function move(id: bigint, peerUrls: readonly string[]): Edit {
  return (configuration) => update(configuration, id, { peerUrls: peerUrls.toSorted() });
}

export function remove(id: bigint): Edit {
  return (configuration) => {
    const record = find(configuration, id);
    return successor(
      configuration,
      configuration.members.filter((member) => member !== record),
    );
  };
}

export function promote(id: bigint): Edit {
  return (configuration) => update(configuration, id, { role: Role.VOTER, promotion: Promotion.BY_OPERATOR });
}

/** As `promote`, but for programs, which must not be able to undo an operator's choice of non-voter. */
export function promoteLearner(id: bigint): Edit {
  return (configuration) => {
    const record = find(configuration, id);
    if (record.role === Role.LEARNER) return promote(id)(configuration);
    const label = labelOf(record);
    throw record.role === Role.VOTER
      ? new ChangeRefused("not-learner", `${label} is a voter already`)
      : new ChangeRefused(
          "non-voter",
          `${label} is a non-voter; only \`tenure member promote\` changes that`,
        );
  };
}

export function demote(id: bigint): Edit {
  return (configuration) => update(configuration, id, ENTRANCES["non-voter"]);
}

export function tooOld(
  { name, version, featureLevel }: Omit<Description, "peerUrls" | "incarnation">,
  neededLevel: number,
): string {
  return (
    `${name} runs Tenure ${version}, whose feature level is ${featureLevel}, and the cluster is at level ` +
    `${neededLevel}. Upgrade ${name}`
  );
}

type Attributes = Omit<MessageInitShape<typeof MemberRecordSchema>, "$typeName">;

function attributesOf(configuration: Configuration, description: Description): Attributes {
  const { name, peerUrls, incarnation, featureLevel } = description;
  if (featureLevel < configuration.featureLevel) {
    throw new ChangeRefused("too-old", tooOld(description, configuration.featureLevel));
  }
  return { name, peerUrls: peerUrls.toSorted(), incarnation, featureLevel };
}

function find(configuration: Configuration, id: bigint): MemberRecord {
  const record = recordIn(configuration, id);
  if (record) return record;
  throw new ChangeRefused(
    "not-found",
    `there is no member ${hex(id)}; \`tenure member list\` shows who there is`,
  );
}

function update(configuration: Configuration, id: bigint, changes: Attributes): Configuration {
  const record = find(configuration, id);
  const same = Object.entries(changes).every(([key, value]) => `${Reflect.get(record, key)}` === `${value}`);
  return same ? configuration : put(configuration, { ...record, ...changes });
}

function put(configuration: Configuration, attributes: Attributes): Configuration {
  const record = create(MemberRecordSchema, attributes);
  const others = configuration.members.filter(({ id }) => id !== record.id);
  for (const other of others) {
    const label = labelOf(other);
    const advice = `Choose another, unless this is ${label} without its data. In that case: ${howToRejoin(label)}`;
    const url = record.peerUrls.find((each) => other.peerUrls.includes(each));
    if (url !== undefined)
      throw new ChangeRefused("url-taken", `member ${label} has the peer URL ${url}. ${advice}`);
    if (record.name !== "" && record.name === other.name) {
      throw new ChangeRefused("name-taken", `member ${hex(other.id)} has the name ${label}. ${advice}`);
    }
  }
  if (others.length >= MEMBERS_MAX) {
    throw new ChangeRefused("too-many", `a cluster has at most ${MEMBERS_MAX} members; remove one first`);
  }
  return successor(configuration, [...others, record]);
}

function successor(before: Configuration, members: MemberRecord[]): Configuration {
  const { version, featureLevel, restoredFrom } = before;
  if (!members.some(({ role }) => role === Role.VOTER)) {
    throw new ChangeRefused("quorum", "that is the only voter. Add another first");
  }
  const levels = members.filter(({ incarnation }) => incarnation !== 0n).map((member) => member.featureLevel);
  return create(ConfigurationSchema, {
    members: members.sort((a, b) => (a.id < b.id ? -1 : 1)),
    version: version + 1n,
    restoredFrom,
    featureLevel: Math.max(featureLevel, Math.min(...levels)),
  });
}
