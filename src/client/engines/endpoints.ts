import { OptionError } from "../../base/errors.js";
import { aString, refuse } from "../checks.js";
import { UnsupportedError } from "../errors.js";
import { engineOf } from "./open.js";
import { ENDPOINT_DEFAULT, originsOf } from "./origins.js";

/** Reads a list of endpoints of any engine, or one string with commas. */
export function splitEndpoints(endpoints: string | readonly string[]): string[] {
  const list = typeof endpoints === "string" ? endpoints.split(",") : endpoints;
  if (!Array.isArray(list)) refuse("the endpoints of connect()", "a string or an array of strings", list);
  for (const text of list) aString("each endpoint of connect()", text);
  const texts = list.map((text) => text.trim()).filter((text) => text !== "");
  if (texts.length === 0)
    throw new OptionError(`no endpoint was given; name one such as http://${ENDPOINT_DEFAULT}`);
  // Before any is parsed, so that no message repeats a password.
  if (texts.some((text) => text.replace(/^kubernetes:\/\/[\w-]*\/?\?.*/i, "").includes("@"))) {
    throw new UnsupportedError(
      "credentials in an endpoint are not supported; use the option auth, or --user",
    );
  }
  return texts;
}

/** Reads the endpoints of Tenure or etcd, as distinct origins in the order given. */
export function parseEndpoints(endpoints: string | readonly string[], withTls = false): string[] {
  const texts = splitEndpoints(endpoints);
  if (engineOf(texts) !== "etcd")
    throw new UnsupportedError(
      `this works only on Tenure or etcd, by http:// or https://, not on ${texts[0]}`,
    );
  return originsOf(texts, withTls);
}
