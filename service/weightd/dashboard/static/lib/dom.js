// Building elements. Strings only ever become text nodes, so users' text cannot become markup.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** `h("p.note", {title}, "text")`: a tag with classes, its attributes and its children. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return build(element, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

export const note = (...text) => h("p.note", {}, text);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message ?? error);
export const warnings = (texts) => (texts ?? []).map((text) => h("p.warning", {}, text));
export const card = (title, ...content) =>
  h("section.card", {}, title && h("h2", {}, title), content);
export const swatch = (color) => h("span.swatch", { style: { background: color } });
export const badge = (text, tone) => h(`span.badge.${tone ?? "plain"}`, {}, text);
export const checkbox = (text, attributes) =>
  h("label.check", {}, h("input", { type: "checkbox", ...attributes }), text);

/** A select whose options are `[value, text]`. */
export const select = (options, chosen, attributes) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/** A place for what `work` gives, or for its error. Of overlapping calls the last one shows. */
export function outlet() {
  const element = h("div.stack", { "aria-live": "polite" });
  let latest = 0;
  element.show = async (work) => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await Promise.resolve().then(work).catch(problem);
    if (turn === latest) fill(element, content).ariaBusy = "false";
    return element;
  };
  return element;
}

/** A button that ignores clicks while its work goes on, and reports to an outlet. */
export function action(text, output, work, tone = "plain") {
  const onclick = async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await output.show(work);
    button.ariaDisabled = "false";
  };
  const button = h(`button.${tone}`, { type: "button", onclick }, text);
  return button;
}

/** Resolves to whether the user agreed. */
export function ask(title, content, agree, tone = "primary") {
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.row.end", {}, cancel, h(`button.${tone}`, { value: "yes" }, agree));
  const form = h("form.stack", { method: "dialog" }, h("h2", {}, title), content, buttons);
  const dialog = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
