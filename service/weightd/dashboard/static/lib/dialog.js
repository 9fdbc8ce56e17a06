// Modal dialogs.
import { render } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { h, isRepeat } from "./dom.js";

/**
 * @param {{title: string, wide?: boolean, onClose(value: string): void, children?: Children}} props
 */
export function Dialog({ title, wide, onClose, children }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => ref.current?.showModal(), []);
  const close = h("button.quiet", { type: "button", onClick: () => ref.current?.close() }, "Close");
  return h(
    wide ? "dialog.wide" : "dialog",
    { ref, "aria-label": title, onClose: () => onClose(ref.current?.returnValue ?? "") },
    h("div.stack", {}, h("div.row.apart", {}, h("h2", {}, title), wide && close), children),
  );
}

/**
 * The fields in `content` if the person agrees, and else null.
 * @param {string} title @param {Children} content @param {string} agree
 * @returns {Promise<Json | null>}
 */
export function ask(title, content, agree, tone = "primary") {
  const place = document.body.appendChild(document.createElement("div"));
  const cancel = () => place.querySelector("dialog")?.close();
  const onClick = (event) => isRepeat(event) && event.preventDefault();
  const buttons = [
    h("button", { type: "button", onClick: (event) => isRepeat(event) || cancel() }, "Cancel"),
    h(`button.${tone}`, { value: "yes", onClick }, agree),
  ];
  const form = h("form.stack", { method: "dialog" }, content, h("div.row.end", {}, buttons));
  return new Promise((resolve) => {
    const onClose = (value) => {
      const fields = Object.fromEntries(new FormData(place.querySelector("form") ?? undefined));
      render(null, place);
      place.remove();
      resolve(value === "yes" ? fields : null);
    };
    render(h(Dialog, { title, onClose }, form), place);
  });
}
