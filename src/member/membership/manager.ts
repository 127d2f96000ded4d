import type { Random } from "../../base/random.js";
import type { RoleName } from "../../protocol/admin.js";
import { type Configuration, Role } from "../../protocol/generated/configuration_pb.js";
import type { Applier } from "../applier.js";
import type { Context } from "../context.js";
import { HaltError } from "../halt.js";
import type { Peers } from "../peers/peers.js";
import type { Reads } from "../reads/reads.js";
import type { EventRecorder } from "../timeline/recorder.js";
import { Unavailable } from "../unavailable.js";
import { Autopilot } from "./autopilot.js";
import { Changes } from "./changes.js";
import { ChangeRefused, claim, labelOf, type Newcomer, recordIn } from "./edits.js";
import { Health } from "./health.js";
import { checkLevel } from "./level.js";
import { ChangeValidator } from "./validator.js";

export function roleName(role: Role): RoleName {
  return role === Role.VOTER ? "voter" : role === Role.LEARNER ? "learner" : "non-voter";
}

/** A member's part in membership: it asks for changes, validates them while it leads, and acts on the results. */
export class MembershipManager {
  readonly health: Health;
  readonly changes: Changes;
  readonly #autopilot: Autopilot;
  #applied: Configuration;
  #claiming = false;

  constructor(
    private readonly context: Context,
    applier: Applier,
    private readonly peers: Peers,
    reads: Reads,
    private readonly events: EventRecorder,
    random: Random,
  ) {
    this.#applied = context.raft.log.committedConfiguration;
    this.health = new Health(context);
    const validator = new ChangeValidator(context, this.health, events);
    this.changes = new Changes(context, reads, validator, random);
    this.#autopilot = new Autopilot(context, this.health, validator, events, random);
    applier.onConfiguration = (configuration) => this.#follow(configuration);
  }

  tick(): void {
    this.health.tick();
    this.changes.tick();
    if (!this.context.raft.standsAside) this.#autopilot.tick();
  }

  stop(error: unknown): void {
    this.changes.stop(error instanceof HaltError && error.kind === "removed");
  }

  /** The newcomer keeps asking, so one try at a time is enough. */
  claim(newcomer: Newcomer): void {
    if (this.#claiming) return;
    this.#claiming = true;
    this.changes
      .make(claim(newcomer))
      .catch((error) => {
        if (error instanceof ChangeRefused)
          this.peers.warnings.add(`${newcomer.name} cannot join: ${error.message}`);
        else if (!(error instanceof Unavailable)) this.context.fail(error);
      })
      .finally(() => {
        this.#claiming = false;
      });
  }

  #follow(configuration: Configuration): void {
    const { raft, logger, self } = this.context;
    const before = this.#applied;
    checkLevel(self, configuration);
    this.changes.applied(configuration);
    this.events.applied(configuration);
    if (configuration.version <= before.version) return;
    this.#applied = configuration;

    const members = configuration.members.map((member) => `${labelOf(member)}: ${roleName(member.role)}`);
    logger.info({ members, featureLevel: configuration.featureLevel }, "the configuration changed");
    for (const member of raft.leadership ? before.members : []) {
      if (member.incarnation !== 0n && !recordIn(configuration, member.id)) this.peers.tellRemoved(member);
    }
  }
}
