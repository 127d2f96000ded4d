import type { Dice } from "../../sim/random.js";
import type { Client } from "../../src/client/index.js";
import type { Brief, News } from "./protocol.js";

/** What each of a client's activities works with. */
export interface Actor extends Brief {
  readonly client: Client;
  readonly dice: Dice;
  readonly finishing: AbortSignal;
  /** The locks under which it is to freeze. */
  readonly freezes: Set<string>;
  nowMs(): number;
  tell(news: News): void;
}
