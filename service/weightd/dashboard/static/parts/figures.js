// Tables, bars and legends: the small displays that every view shares.
import { useState } from "preact/hooks";
import { graded } from "../lib/colors.js";
import { h, note, scrolling, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { MEASURED_ON, METRICS } from "../lib/words.js";
import { Growing, link } from "./controls.js";

const VAGUE = 0.2;

/** @param {string} name @param {Children[]} headings @param {Children[][]} rows */
export const table = (name, headings, rows) =>
  scrolling(
    name,
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((text) => h("th", { scope: "col" }, text)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((cells) =>
          h(
            "tr",
            {},
            cells.map((cell) => h("td", {}, cell)),
          ),
        ),
      ),
    ),
  );

/** Flat objects, sorted by a click on a heading. `first` shows the cell of the first field. */
export function SortedTable({ name, entries, fields, first }) {
  const [[by, sign], setOrder] = useState([fields.at(-1), 1]);
  const order = (a, b) =>
    typeof a === "string" || typeof b === "string"
      ? String(a).localeCompare(String(b), "en", { numeric: true })
      : a - b;
  const heading = (field) =>
    link(
      `${format.title(field)}${field === by ? (sign > 0 ? " ↑" : " ↓") : ""}`,
      () => setOrder([field, field === by ? -sign : 1]),
      "heading",
    );
  const rows = entries
    .toSorted((a, b) => sign * order(a[by], b[by]))
    .map((entry) => [
      first(entry[fields[0]]),
      ...fields.slice(1).map((it) => format.metric(it, entry[it])),
    ]);
  return h("div.tall", {}, table(name, fields.map(heading), rows));
}

export const tiles = (metrics, most = 4, explained = true) =>
  h(
    "dl.tiles",
    {},
    format
      .figures(metrics)
      .slice(0, most)
      .map(([name, value]) => {
        const ends = metrics[`${name}_interval`]?.map((end) => format.metric(name, end));
        // From few rows, one figure would promise more than is known.
        const vague =
          name === "accuracy" &&
          ends &&
          metrics.accuracy_interval[1] - metrics.accuracy_interval[0] > VAGUE;
        const about = `${METRICS[name]}${ends && !vague ? ` Probably ${ends.join(" to ")}.` : ""}`;
        return h(
          "div",
          {},
          h("dt", {}, format.title(name)),
          h("dd", {}, vague ? ends.join(" to ") : format.metric(name, value)),
          explained && h("dd.note", {}, about),
        );
      }),
  );

/** What metrics were measured on. @param {Json} metrics */
export function provenance(metrics) {
  const { measured_on: on, measured_rows: measured, rows = measured } = metrics;
  if (!("accuracy" in metrics || "rmse" in metrics)) return null;
  const text = `Measured on ${MEASURED_ON[on]}${rows ? ` (${format.count(rows, "row")})` : ""}.`;
  return on && (on === "training" || on === "taught" ? h("p.warning", {}, text) : note(text));
}

/** @param {{name: string, value: number, color?: string, text?: string}[]} entries */
export function bars(entries, longest = Math.max(...entries.map(({ value }) => Math.abs(value)))) {
  const cells = entries.map(({ name, value, color, text }) => {
    const background = color ?? (value < 0 ? "var(--against)" : "var(--accent)");
    const width = `${(100 * Math.abs(value)) / (longest || 1)}%`;
    return [
      h("bdi.name", { title: name }, name),
      h("span.track", {}, h("span", { style: { width, background } })),
      h("span.amount", {}, text ?? format.number(value)),
    ];
  });
  return h("div.bars", {}, cells);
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

/** With `open`, each entry leads to its rows. */
export function legend(entries, colorOf, open, nameOf = format.label) {
  const show = (entry) => {
    const content = [swatch(colorOf(entry)), nameOf(entry)];
    return open ? link(content, () => open(entry)) : h("span", {}, content);
  };
  return h(Growing, { container: "div.legend", entries, size: 100, show });
}

/** `bend` turns a place between the ends into a place in the colour scale. */
export function colorBar(ends, bend = (share) => share) {
  const stops = Array.from({ length: 31 }, (_, i) => graded(bend(i / 30)));
  const background = `linear-gradient(to right, ${stops})`;
  const [low, high] = ends.map(format.number);
  return h("div.color-bar", {}, low, h("span", { style: { background } }), high);
}
