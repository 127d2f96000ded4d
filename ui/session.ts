import { encode } from "./text.js";
import type { Views } from "./wire.js";

/** A member answers within half a second, unless it is frozen or the network drops everything. */
const ANSWER_MAX_MS = 4000;
/** A login may wait for its turn at the slow hash. */
const LOGIN_MAX_MS = 15_000;
const TOKEN = "tenure-viewer-token";

export interface Failure {
  /** HTTP's, or 0 if the member gave no answer. */
  readonly status: number;
  readonly message: string;
}

export type Result<T> = { readonly data: T } | { readonly failure: Failure };

/** A browser may refuse a page its storage. Then a choice lasts until the page is loaded again. */
export function stored(storage: "localStorage" | "sessionStorage", name: string): { value: string | null } {
  let value: string | null = null;
  const attempt = (use: (storage: Storage) => void): void => {
    try {
      use(window[storage]);
    } catch {}
  };
  attempt((each) => {
    value = each.getItem(name);
  });
  return {
    get value() {
      return value;
    },
    set value(next) {
      value = next;
      attempt((each) => (next === null ? each.removeItem(name) : each.setItem(name, next)));
    },
  };
}

/** This tab's alone. It is no cookie, so the browser never sends it by itself. */
export const token = stored("sessionStorage", TOKEN);

export async function get<T>(
  path: string,
  authorization = token.value && `Bearer ${token.value}`,
  limitMs = ANSWER_MAX_MS,
): Promise<Result<T>> {
  const signal = AbortSignal.timeout(limitMs);
  try {
    const headers: HeadersInit = authorization ? { authorization } : {};
    const response = await fetch(`api/${path}`, { headers, signal, cache: "no-store" });
    const text = await response.text();
    if (response.ok) return { data: JSON.parse(text) };
    // Anything else is from a proxy, or from the port itself.
    const ours = response.headers.get("content-type") === "application/json";
    const message = ours ? `${JSON.parse(text).error}` : `HTTP ${response.status}`;
    return { failure: { status: response.status, message } };
  } catch {
    const message = signal.aborted
      ? `it gave no answer in ${limitMs / 1000} s, so it may be frozen or cut off`
      : "the connection failed, so it may have stopped";
    return { failure: { status: 0, message } };
  }
}

/** Resolves to why it failed, if it did. The password is not kept. */
export async function logIn(user: string, password: string): Promise<string | undefined> {
  const secret = `Password ${btoa(encode(user))}:${btoa(encode(password))}`;
  const result = await get<Views["login"]>("login", secret, LOGIN_MAX_MS);
  if ("failure" in result) return result.failure.message;
  token.value = result.data.token;
  return undefined;
}
