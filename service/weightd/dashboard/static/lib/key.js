// The API key. It lives in this tab's session storage, and travels only in a header.
import { ask } from "./dialog.js";
import { h, note } from "./dom.js";

/** @type {Promise<boolean> | null} */
let asking = null;

export const storedKey = () => sessionStorage.getItem("weightd-key");

/** Calls that are refused at the same time share one dialog. @param {string} [reason] */
export function askForKey(reason) {
  asking ??= prompt(reason).finally(() => {
    asking = null;
  });
  return asking;
}

async function prompt(reason = "It is kept until this tab closes. Leave it empty to forget it.") {
  const input = h("input", {
    name: "key",
    type: "password",
    autocomplete: "off",
    pattern: "[ -~]*",
  });
  const field = h("label.field", {}, "API key", input);
  const fields = await ask("Enter a key", [note(reason), field], "Use key");
  if (fields) sessionStorage.setItem("weightd-key", fields.key.trim());
  return Boolean(fields);
}
