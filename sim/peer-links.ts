import type { PeerNetwork } from "../src/member/peers/network.js";
import type { Machine, Run } from "./machine.js";
import type { World } from "./world.js";

/** Sees a frame as it is sent, and returns false to drop it. */
export type FrameFilter = (from: Machine, to: Machine, frame: Uint8Array) => boolean;

/** Members' frames, over a network that is as unkind as `PeerNetwork` allows. */
export class PeerLinks {
  readonly filters = new Set<FrameFilter>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** The way out for one run of a member. */
  networkFor(from: Machine, alive: () => boolean): PeerNetwork {
    return {
      send: ({ peerUrls }, frame) => {
        const [to] = peerUrls.flatMap((url) => this.#world.machines.filter(({ peerUrl }) => peerUrl === url));
        if (to && alive()) this.send(from, to, frame);
      },
    };
  }

  /** A script may call this too, to deliver a frame that its filter held back. */
  send(from: Machine, to: Machine, frame: Uint8Array): void {
    const { network, time, timeline } = this.#world;
    const { dice, weather } = network;
    const sender = from.run;
    timeline.trace(frame);
    for (const filter of this.filters) if (!filter(from, to, frame)) return;
    if (!network.passes(from, to) || dice.chance(weather.lossChance)) return;
    for (let copies = dice.chance(weather.duplicateChance) ? 2 : 1; copies > 0; copies--) {
      time.after(network.delayMs(), () => {
        const { run } = to;
        if (network.isCut(from, to)) return;
        run?.clock.deliver(() => {
          const rejection = run.member.inbox.receive(frame);
          if (rejection) this.send(to, from, rejection);
          // The connection closes behind a dead process's last frames.
          if (sender && sender !== from.run) this.#redial(run, sender);
        });
      });
    }
  }

  /** A process has ended, so its peers' links to it close. */
  closed(gone: Run): void {
    for (const { run } of this.#world.machines) if (run) this.#redial(run, gone);
  }

  #redial(run: Run, gone: Run): void {
    const { network, time, machines } = this.#world;
    const [here, there] = [run.machine, gone.machine];
    time.after(3 * network.delayMs(), () => {
      // A copy of a directory was never at the address that is dialled.
      const original = machines.some(({ run }) => run?.member.id === gone.member.id);
      if (there.run || original || !network.passes(here, there) || !network.passes(there, here)) return;
      run.clock.deliver(() => run.member.inbox.peerGone(gone.member.id));
    });
  }
}
