// What one unit, cluster or topic stands for, from whichever fields its description holds.
import { extent, within } from "../lib/colors.js";
import { card, h, note, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { link } from "./controls.js";
import { bars, shareBars } from "./figures.js";

/** How many of a wide table's columns the page asks for. */
export const TELLING_COLUMNS = 12;

/** Each column's lowest and highest value among the units. @param {Json[]} units */
export function columnRanges(units) {
  const ends = (unit, name) => [unit.prototype[name], unit.box?.low[name], unit.box?.high[name]];
  const range = (name) => extent(units.flatMap((unit) => ends(unit, name)));
  return new Map(Object.keys(units[0]?.prototype ?? {}).map((name) => [name, range(name)]));
}

/** Where the unit lies in each column's range: a point, or the stretch of its box. */
function positions({ prototype, box }, ranges) {
  const line = ([name, range]) => {
    const [low, high] = box ? [box.low[name], box.high[name]] : [prototype[name], prototype[name]];
    // What is tiny beside the range is noise.
    const rounded = (it) => format.number(Math.abs(it) < 1e-4 * (range[1] - range[0]) ? 0 : it);
    const style = {
      left: `${96 * within(range, low)}%`,
      right: `${96 * (1 - within(range, high))}%`,
    };
    return [
      h("bdi.name", { title: name }, name),
      h("span.track", {}, h("span.stretch", { style })),
      h("span.amount", {}, [...new Set([low, high].map(rounded))].join(" to ")),
    ];
  };
  return h("div.bars", {}, [...ranges].map(line));
}

export function unitDetails(unit, ranges, colorOf) {
  const weighted = (entries, key, sign = 1) =>
    entries?.length > 0 &&
    bars(entries.map((entry) => ({ name: format.term(entry[key]), value: sign * entry.weight })));
  const means = unit.values ?? (unit.value == null ? {} : { "Mean target": unit.value });
  return [
    unit.labels?.length > 0 && shareBars(unit.labels.slice(0, 5), "share", colorOf),
    Object.entries(means).map(([name, value]) => h("p", {}, `${name}: ${format.number(value)}`)),
    unit.prototype && positions(unit, ranges),
    weighted(unit.terms, "term"),
    weighted(unit.terms_against, "term", -1),
    weighted(unit.opposite_terms, "term"),
    weighted(unit.columns, "column"),
  ];
}

/**
 * A cluster's or topic's own words: its main label, its terms, or what is high and low in it.
 * @param {Json} group
 */
export function groupName({ labels = [], terms = [], profile = [] }, words = 3) {
  const main = labels.slice(0, labels[0]?.share > 0.5 ? 1 : 2);
  const mostly =
    main.reduce((sum, it) => sum + it.share, 0) > 0.5
      ? [`mostly ${main.map((it) => it.label).join(" and ")}`]
      : [];
  const own = terms
    .map((it) => it.term)
    .filter((term) => !profile.some((it) => it.feature === term));
  const traits = own.length ? own.slice(0, words) : profile.slice(0, words - 1).map(trait);
  return (
    [...mostly, ...traits.slice(0, traits.length - mostly.length || 1)].join(", ") || "Other rows"
  );
}

const isCategory = ({ feature }) => feature.includes("=");

/** @param {Json} entry Of a profile. */
function trait({ feature, difference }) {
  const [more, less] = isCategory({ feature }) ? ["", "seldom "] : ["high ", "low "];
  return (difference > 0 ? more : less) + feature.replace("=", " ");
}

/** A cluster or a topic. `open` shows its rows. */
export function groupCard(group, color, colorOf, open) {
  const apart = group.profile
    ?.filter((it) => Math.abs(it.difference) > 0.2)
    .slice(0, 5)
    .map((it) => {
      const write = isCategory(it) ? format.percent : format.number;
      return {
        name: it.feature.replace("=", " "),
        value: it.difference,
        text: `${it.difference > 0 ? "▲" : "▼"} ${write(it.mean)}, overall ${write(it.overall)}`,
      };
    });
  const longest = (row) =>
    Object.values(row)
      .filter((cell) => typeof cell === "string")
      .sort((a, b) => b.length - a.length)[0];
  const texts = apart?.length ? [] : (group.examples ?? []).slice(0, 3).map(longest);
  return card(
    [swatch(color), h("bdi", {}, groupName(group))],
    group.labels?.length > 0 && shareBars(group.labels.slice(0, 3), "share", colorOf),
    apart?.length > 0
      ? bars(apart)
      : note(
          group.terms
            ?.slice(3)
            .map((it) => it.term)
            .join(", "),
        ),
    texts.map((text) => h("bdi.long.cut.quote", {}, text)),
    h("div.row.last", {}, link(`Show ${format.count(group.size, "row")}`, open, "plain")),
  );
}
