import { h } from "../dom.js";
import { sentence } from "./parts.js";

export function login(fault: string | undefined): Element {
  const user = { name: "user", autocomplete: "username", autocapitalize: "off", spellcheck: "false" };
  return h(
    "form.login",
    { method: "post" },
    h("h1", {}, "Log in"),
    h("p.faint", {}, "You will see what your roles may read. Nothing can be changed from here."),
    h("label", {}, "User", h("input", { ...user, required: true, autofocus: true })),
    h(
      "label",
      {},
      "Password",
      h("input", { name: "password", type: "password", autocomplete: "current-password" }),
    ),
    h("p.fault", { role: "alert" }, fault && sentence(fault)),
    h("button.primary", {}, "Log in"),
  );
}
