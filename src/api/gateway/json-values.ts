import { GrpcError, Status } from "../../wire/grpc.js";

const DEPTH_MAX = 200;
/** A string, which may lack its end; a bracket; or a number or other word. None of them backtracks. */
const TOKEN = /"[^"\\]*(?:\\[\s\S][^"\\]*)*"?|[{}[\]]|[^\s"{}[\],:]+/g;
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
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const end = index + token.length;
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

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a password.
    throw badRequest("the body is not valid JSON");
  }
}
