import { Watches, type WatchesOptions } from "./watches.js";

/** The member's watches. They end when it withdraws, and it starts with new ones when it serves again. */
export class CurrentWatches {
  current: Watches;

  constructor(private readonly options: WatchesOptions) {
    this.current = new Watches(options);
  }

  withdraw(): void {
    this.current.close();
  }

  resume(): void {
    this.current = new Watches(this.options);
  }

  stop(): void {
    this.current.close();
  }
}
