import { OptionError } from "./errors.js";

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

const EXAMPLE = "such as http://127.0.0.1:2379";

/** Reads a list of URLs, and spells each one way so that members can compare them. */
export function parseUrls(flag: string, given: string | readonly string[]): string[] {
  const items = [given].flat().flatMap((item) => String(item).split(","));
  if (items.length === 0) throw new OptionError(`${flag} needs a URL, ${EXAMPLE}`);
  return [...new Set(items.map((item) => parseUrl(flag, item.trim())))];
}

function parseUrl(flag: string, text: string): string {
  // Any other message would repeat a password.
  if (text.includes("@")) throw new OptionError(`${flag}: a URL may not hold a user or a password`);
  const refuse = (why: string): OptionError => new OptionError(`${flag}: ${JSON.stringify(text)} ${why}`);
  // The URL class hides a port of 80, so the port is read from the text.
  const port = /^https?:\/\/[^/?#@]+:(\d+)\/?$/i.exec(text)?.[1];
  if (port === undefined || !URL.canParse(text)) {
    throw refuse(`is not a URL with a scheme, a host, a port and nothing more, ${EXAMPLE}`);
  }
  const { protocol, hostname } = new URL(text);
  return `${protocol}//${hostname}:${Number(port)}`;
}

export function isSecure(url: string): boolean {
  return url.startsWith("https:");
}

export function endpointOf(url: string): Endpoint {
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || (isSecure(url) ? 443 : 80)) };
}

export function withPort(url: string, port: number): string {
  return url.replace(/\d+$/, String(port));
}

export function isLoopback(url: string): boolean {
  return isLoopbackHost(endpointOf(url).host);
}

export function isLoopbackHost(host: string): boolean {
  return /^(localhost|::1|127\.\d+\.\d+\.\d+)$/.test(host);
}

/** A socket's address without its zone, and without the IPv6 form that a port for both gives to IPv4. */
export function plainAddress(address = ""): string {
  return address.replace(/^::ffff:(?=.*\.)|%.*/g, "");
}

/** Such an address can be listened on, but names no machine. */
export function isWildcard(url: string): boolean {
  return ["0.0.0.0", "::"].includes(endpointOf(url).host);
}

const PEER_URLS_MAX = 8;

/** Reads the URLs at which other members are to reach one. */
export function parsePeerUrls(given: unknown): string[] {
  if (!Array.isArray(given) || !given.every((url) => typeof url === "string")) {
    throw new OptionError("the peer URLs are a list of strings");
  }
  const urls = parseUrls("peer URL", given);
  if (urls.length > PEER_URLS_MAX) throw new OptionError(`a member has 1 to ${PEER_URLS_MAX} peer URLs`);
  const vague = urls.find((url) => isWildcard(url) || endpointOf(url).port === 0 || url.length > 300);
  if (vague !== undefined)
    throw new OptionError(`no member can be reached at ${vague}. Give its real address and port`);
  return urls;
}

/** A member's name must fit in `--initial-cluster`, a path and a terminal. */
export function checkName(flag: string, name: unknown): asserts name is string {
  if (typeof name === "string" && /^[\p{L}\p{N}_][\p{L}\p{N}_.:-]{0,252}$/u.test(name)) return;
  throw new OptionError(
    `${flag}: ${JSON.stringify(name)} is not a name: use up to 253 letters, digits and _ . : -`,
  );
}
