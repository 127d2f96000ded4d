// The certificates and token in use. Files are rotated under a running process, and plugins' tokens expire.
import type { Clock } from "../../../../base/clock.js";
import { messageOf, OptionError } from "../../../../base/errors.js";
import { certificatesIn, keyIn, lacksRoot } from "../../../../net/tls/pem.js";
import { AuthError } from "../../../errors.js";
import { readText } from "./files.js";
import { runPlugin } from "./plugin.js";
import type { Profile, Source } from "./profile.js";

const REREAD_MS = 60_000;
/** Neither a failure nor a token that looks expired makes it load more often than this. */
const RELOAD_MIN_MS = 1000;

export interface Secrets {
  readonly ca: string | undefined;
  readonly allowPartialTrustChain: boolean;
  readonly cert: string | undefined;
  readonly key: string | undefined;
  readonly token: string | undefined;
}

export class Credentials {
  readonly #closing = new AbortController();
  #secrets: Secrets | undefined;
  #loading: Promise<Secrets> | undefined;
  #failure: { readonly error: unknown; readonly atMs: number } | undefined;
  #staleAtMs = 0;

  constructor(
    private readonly profile: Profile,
    private readonly clock: Clock,
  ) {}

  get awaitsPlugin(): boolean {
    return this.profile.plugin !== undefined && this.#loading !== undefined;
  }

  /** Old ones serve while new ones are fetched, so that a slow plugin does not hold up a renewal. */
  async current(): Promise<Secrets> {
    if (!this.#secrets) return this.#reload();
    if (this.clock.monotonicMs() >= this.#staleAtMs) this.#reload().catch(() => {});
    return this.#secrets;
  }

  /** Resolves to others than those that the server refused, if there are any. */
  async insteadOf(refused: Secrets): Promise<Secrets | undefined> {
    const next = await (this.#secrets === refused ? this.#reload() : this.current()).catch((error) => {
      throw error instanceof AuthError ? error : new AuthError("login", messageOf(error), { cause: error });
    });
    return next.token === refused.token && next.cert === refused.cert ? undefined : next;
  }

  close(): void {
    this.#closing.abort();
  }

  #reload(): Promise<Secrets> {
    const failure = this.#failure;
    if (failure && this.clock.monotonicMs() < failure.atMs + RELOAD_MIN_MS)
      return Promise.reject(failure.error);
    this.#loading ??= this.#load()
      .catch((error) => {
        this.#failure = { error, atMs: this.clock.monotonicMs() };
        throw error;
      })
      .finally(() => {
        this.#loading = undefined;
      });
    return this.#loading;
  }

  async #load(): Promise<Secrets> {
    const { profile, clock } = this;
    const ca = await read("certificate authority", profile.ca, certificatesIn);
    const issued = profile.plugin && (await runPlugin(profile.plugin, profile, ca, this.#closing.signal));
    const or = (text: string | undefined, source: Source | undefined) => (text ? { text } : source);
    const cert = await read("client certificate", or(issued?.cert, profile.cert), certificatesIn);
    const key = await read("client key", or(issued?.key, profile.key), keyIn);
    const token = (await read("token", or(issued?.token, profile.token), checkToken))?.trim();
    if (
      cert &&
      key &&
      !certificatesIn({ name: "", text: cert })[0].checkPrivateKey(keyIn({ name: "", text: key }))
    ) {
      throw new OptionError("the client key for Kubernetes does not belong to the client certificate");
    }
    // A plugin is asked again when most of its token's life is over, or else when that is refused.
    const lifeMs = issued ? 0.9 * (issued.expiresAtMs - clock.wallMs()) : REREAD_MS;
    this.#staleAtMs =
      clock.monotonicMs() + (Number.isNaN(lifeMs) ? Infinity : Math.max(RELOAD_MIN_MS, lifeMs));
    const allowPartialTrustChain = ca !== undefined && lacksRoot(certificatesIn({ name: "", text: ca }));
    this.#secrets = { ca, allowPartialTrustChain, cert, key, token };
    return this.#secrets;
  }
}

type Check = (content: { name: string; text: string }) => unknown;

async function read(what: string, source: Source | undefined, check: Check): Promise<string | undefined> {
  if (!source) return undefined;
  const text = "text" in source ? source.text : await readText(what, source.path);
  check({ name: `the ${what} ${"path" in source ? source.path : "for Kubernetes"}`, text });
  return text;
}

const checkToken: Check = ({ name, text }) => {
  if (!/^[ -~]+$/.test(text.trim()))
    throw new OptionError(`${name} must be one line of ASCII, and not empty`);
};
