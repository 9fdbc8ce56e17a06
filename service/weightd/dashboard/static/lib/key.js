// The API key. It lives in this tab's session storage, and travels only in a header.
import { ask, h, note } from "./dom.js";

let asking = null;

export const storedKey = () => sessionStorage.getItem("weightd-key");

/** Calls that are refused at the same time share one dialog. */
export function askForKey(reason) {
  asking ??= prompt(reason).finally(() => (asking = null));
  return asking;
}

async function prompt(reason = "It is kept until this tab closes. Leave it empty to forget it.") {
  const input = h("input", { type: "password", autocomplete: "off", pattern: "[ -~]*" });
  const agreed = await ask(
    "Enter a key",
    [note(reason), h("label.field", {}, "API key", input)],
    "Use key",
  );
  if (agreed) sessionStorage.setItem("weightd-key", input.value.trim());
  return agreed;
}
