// What one unit stands for, from whichever fields its description holds.
import { extent, within } from "../lib/colors.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { bars, shareBars } from "./figures.js";

const MOST_COLUMNS = 16;

export const termsOf = (unit) => unit.terms ?? [];

/** Each column's lowest and highest value among the units. */
export function columnRanges(units) {
  const ends = (unit, name) => [unit.prototype[name], unit.box?.low[name], unit.box?.high[name]];
  const range = (name) => [name, extent(units.flatMap((unit) => ends(unit, name)))];
  return new Map(Object.keys(units[0]?.prototype ?? {}).map(range));
}

/** Where the unit lies in each column's range: a point, or the stretch of its box. */
function profile({ prototype, box }, ranges) {
  const row = ([name, range]) => {
    const [low, high] = box ? [box.low[name], box.high[name]] : [prototype[name], prototype[name]];
    const style = {
      left: `${96 * within(range, low)}%`,
      right: `${96 * (1 - within(range, high))}%`,
    };
    return [
      h("bdi.name", { title: name }, name),
      h("span.track", {}, h("span.stretch", { style })),
      h("span.amount", {}, [...new Set([low, high].map(format.number))].join(" to ")),
    ];
  };
  const hidden = ranges.size - MOST_COLUMNS;
  return [
    h("div.bars", {}, [...ranges].slice(0, MOST_COLUMNS).map(row)),
    hidden > 0 && h("p.note", {}, `and ${format.count(hidden, "more column")}`),
  ];
}

export function unitDetails(unit, ranges, colorOf) {
  const weighted = (entries, key, sign = 1) =>
    entries?.length > 0 &&
    bars(entries.map((entry) => ({ name: entry[key], value: sign * entry.weight })));
  const means = unit.values ?? (unit.value == null ? {} : { "Mean target": unit.value });
  return [
    unit.labels?.length > 0 && shareBars(unit.labels.slice(0, 5), "share", colorOf),
    Object.entries(means).map(([name, value]) => h("p", {}, `${name}: ${format.number(value)}`)),
    unit.prototype && profile(unit, ranges),
    weighted(termsOf(unit), "term"),
    weighted(unit.terms_against, "term", -1),
    weighted(unit.opposite_terms, "term"),
    weighted(unit.columns, "column"),
  ];
}
