// Tables, bars and legends: the small displays that every view shares.
import { graded } from "../lib/colors.js";
import { h, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";

export function table(headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export const tiles = (metrics, most = 6) =>
  h(
    "dl.tiles",
    {},
    format
      .figures(metrics)
      .slice(0, most)
      .map(([name, value]) =>
        h("div", {}, h("dt", {}, format.title(name)), h("dd", {}, format.metric(name, value))),
      ),
  );

/** Entries have a `name`, a `value`, and maybe a `color` and a `text` to show for the value. */
export function bars(entries, longest = Math.max(...entries.map(({ value }) => Math.abs(value)))) {
  const row = ({ name, value, color, text }) => {
    const background = color ?? (value < 0 ? "var(--against)" : "var(--accent)");
    const width = `${(100 * Math.abs(value)) / (longest || 1)}%`;
    return [
      h("bdi.name", { title: name }, name),
      h("span.track", {}, h("span", { style: { width, background } })),
      h("span.amount", {}, text ?? format.number(value)),
    ];
  };
  return h("div.bars", {}, entries.map(row));
}

/** Labels, each with its share of the whole under `key`. */
export const shareBars = (entries, key, colorOf) =>
  bars(
    entries.map((entry) => ({
      name: format.label(entry.label),
      value: entry[key],
      color: colorOf(entry.label),
      text: format.percent(entry[key]),
    })),
    1,
  );

export const legend = (names, colorOf) =>
  h(
    "div.legend",
    {},
    names.slice(0, 40).map((name) => h("span", {}, swatch(colorOf(name)), format.label(name))),
  );

/** `bend` turns a place between the ends into a place in the colour scale. */
export function colorBar([low, high], bend = (share) => share) {
  const stops = Array.from({ length: 31 }, (_, i) => graded(bend(i / 30)));
  const background = `linear-gradient(to right, ${stops})`;
  return h(
    "div.color-bar",
    {},
    format.number(low),
    h("span", { style: { background } }),
    format.number(high),
  );
}

/** Buttons of which one is pressed. `onchoose` is also called for the first. */
export function choices(name, texts, onchoose) {
  const choose = (chosen) => {
    buttons.forEach((button, place) => (button.ariaPressed = String(place === chosen)));
    onchoose(chosen);
  };
  const buttons = texts.map((text, place) =>
    h("button", { type: "button", onclick: () => choose(place) }, text),
  );
  choose(0);
  return Object.assign(h("div.choices", { role: "group", "aria-label": name }, buttons), {
    choose,
  });
}

/** Shows `size` of the entries, and more on request. */
export function growing(container, entries, size, render) {
  let shown = 0;
  const onclick = () => {
    container.append(...entries.slice(shown, (shown += size)).map(render));
    more.hidden = shown >= entries.length;
  };
  const more = h("button.more", { onclick }, "Show more");
  onclick();
  return [container, more];
}
