// Describing elements for Preact. Strings only become text nodes, so users' text stays text.
import { createElement } from "preact";
import { plainly } from "./words.js";

/**
 * `h("p.note", {title}, "text")`: a tag with classes, or a component, with its properties.
 * @template [P=Json]
 * @param {string | ((props: P) => Children)} type
 * @param {(Omit<NoInfer<P>, "children"> & {key?: unknown}) | null} [props]
 * @param {...Children} children
 * @returns {import("preact").VNode}
 */
export function h(type, props, ...children) {
  const [tag, ...classes] = typeof type === "string" ? type.split(".") : [type];
  const all = classes.length ? { ...props, class: classes.join(" ") } : props;
  return Reflect.apply(createElement, null, [tag, all, ...children]);
}

/** The second half of a double-click. The first may have put something else under the pointer. */
export const isRepeat = (event) => event.detail > 1;

export const note = (...text) => h("p.note", {}, ...text);
export const row = (...content) => h("div.row", {}, ...content);
export const stack = (...content) => h("div.stack", {}, ...content);
export const card = (title, ...content) =>
  h("section.card", {}, title && h("h2", {}, title), ...content);
export const folded = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), stack(...content));
export const swatch = (color) => h("span.swatch", { style: { background: color } });
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);
export const success = (text) => h("p.success", {}, text);

/** @param {Error | string} error */
export const problem = (error) =>
  h("p.problem", { role: "alert" }, plainly(error instanceof Error ? error.message : error));

/** @param {string[]} [texts] */
export const warnings = (texts = []) => texts.map((text) => h("p.warning", {}, plainly(text)));

/** A region that scrolls, also by keyboard. */
export const scrolling = (name, ...content) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": name }, ...content);
