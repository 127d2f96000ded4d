import { DEPTH_MAX } from "../../../base/nesting.js";
import { GrpcError, Status } from "../../../net/grpc.js";

/** Reading takes time by the value, and comes before any check of who is calling. */
export const VALUES_MAX = 131_072;
/** A string's first quote; a bracket; or a number or other word. */
const TOKEN = /["{}[\]]|[^\s"{}[\],:]+/g;
const LONG_INTEGER = /^-?[1-9]\d{15,19}$/;

export function badRequest(reason: string): GrpcError {
  return new GrpcError(Status.INVALID_ARGUMENT, `json: ${reason}`);
}

/**
 * The JSON values that follow one another in a text. An integer too long for a double comes as a string:
 * clients send lease ids as bare numbers, and `JSON.parse` would round them.
 */
export function* jsonValues(text: string): Generator<unknown, void> {
  let depth = 0;
  let value = "";
  let copied = 0;
  let count = 0;
  const tokens = new RegExp(TOKEN);
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const { 0: token, index } = match;
    if (token === '"') tokens.lastIndex = endOfString(text, index);
    const end = tokens.lastIndex;
    if (token !== "}" && token !== "]" && ++count > VALUES_MAX)
      throw badRequest(`the body has more than ${VALUES_MAX} names and values`);
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    else if (LONG_INTEGER.test(token)) {
      value += `${text.slice(copied, index)}"${token}"`;
      copied = end;
    }
    if (depth > DEPTH_MAX) throw badRequest(`the body is nested more than ${DEPTH_MAX} deep`);
    if (depth > 0) continue;
    yield parse(value + text.slice(copied, end));
    value = "";
    copied = end;
  }
  if (depth > 0 || text.slice(copied).trim() !== "")
    throw badRequest("the body ends in the middle of a value");
}

/** It may lack its end. A regular expression would run out of stack on one with millions of escapes. */
function endOfString(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === '"') return at + 1;
    if (text[at] === "\\") at++;
  }
  return text.length;
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a password.
    throw badRequest("the body is not valid JSON");
  }
}
