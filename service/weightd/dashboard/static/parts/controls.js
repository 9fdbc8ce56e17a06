// Buttons and fields, and the places where work shows its outcome.
import { useState } from "preact/hooks";
import { h, isRepeat, note, problem, row } from "../lib/dom.js";

/**
 * A button that starts work.
 * @param {Action} action @param {Children} text @param {() => Outcome} work
 */
export const button = (action, text, work, tone = "plain") =>
  h(
    `button.${tone}`,
    {
      type: "button",
      "aria-disabled": action.busy,
      onClick: (event) => isRepeat(event) || action.run(work),
    },
    text,
  );

/** A button that only changes what the page shows. */
export const link = (text, onClick, tone = "link") =>
  h(`button.${tone}`, { type: "button", onClick }, text);

/** @param {Action} action */
export const outcome = ({ busy, message, error }) =>
  h("div.stack", { role: "status", "aria-busy": busy }, error ? problem(error) : message);

/** @template T @param {Loading<T>} loading @param {(data: T) => Children} show */
export const loaded = ({ data, error, busy, reload }, show, waiting = "Loading…") =>
  h(
    "div.stack",
    { "aria-busy": busy },
    error && row(problem(error), link("Try again", reload, "plain")),
    data === undefined ? !error && note(waiting) : show(data),
  );

export const field = (name, control, about = "") =>
  h("label.field", {}, h("bdi", {}, name), control, about && h("small", {}, about));

export const checkbox = (text, checked, set) =>
  h(
    "label.check",
    {},
    h("input", { type: "checkbox", checked, onChange: (event) => set(event.target.checked) }),
    text,
  );

/** @param {[unknown, string][]} options Each value, with its text. */
export const select = (options, chosen, set, attributes = {}) =>
  h(
    "select",
    {
      value: Math.max(
        0,
        options.findIndex(([value]) => value === chosen),
      ),
      onChange: (event) => set(options[event.target.value][0]),
      ...attributes,
    },
    options.map(([, text], value) => h("option", { value }, text)),
  );

export const input = (value, set, attributes = {}) =>
  h("input", { value, onInput: (event) => set(event.target.value), ...attributes });

export const search = (name, value, set) =>
  input(value, set, { type: "search", placeholder: name, "aria-label": name });

/** Buttons of which one is pressed. */
export const choices = (name, texts, chosen, set) =>
  h(
    "div.choices",
    { role: "group", "aria-label": name },
    texts.map((text) =>
      h(
        "button",
        { type: "button", "aria-pressed": text === chosen, onClick: () => set(text) },
        text,
      ),
    ),
  );

/** Radio buttons as cards. @param {string[][]} options Each value, with a title and a sentence. */
export const options = (name, options, chosen, set) =>
  h(
    "fieldset",
    {},
    h("legend", {}, name),
    h(
      "div.fields",
      {},
      options.map(([value, title, about]) =>
        h(
          "label.option",
          { key: value },
          h("input", {
            type: "radio",
            name,
            checked: value === chosen,
            onChange: () => set(value),
          }),
          h("strong", {}, title),
          h("small", {}, about),
        ),
      ),
    ),
  );

/** Shows `size` of the entries, and more on request. */
export function Growing({ container, entries, size, show }) {
  const [shown, setShown] = useState(size);
  const more = `Show more of ${entries.length.toLocaleString("en")}`;
  return [
    h(container, {}, entries.slice(0, shown).map(show)),
    shown < entries.length && link(more, () => setShown(shown + size), "more"),
  ];
}

/**
 * The action, unless what it would act on is `outdated`.
 * @param {Action} action
 * @returns {Action}
 */
export const held = (action, outdated) => (outdated ? { busy: true, run: async () => {} } : action);

/** Fields that take no input while the action sends them. @param {Action} action */
export const during = (action, ...fields) => h("div.stack", { inert: action.busy }, ...fields);
