// Why a model answered as it did.
import { tint } from "../lib/colors.js";
import { h, note } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { bars } from "./figures.js";

/** Spans count code points. Where a word and a phrase overlap, their contributions add up. */
function colouredText(text, contributions) {
  const characters = Array.from(text);
  const sums = characters.map(() => 0);
  for (const { spans, value } of contributions) {
    for (const [start, end] of spans)
      for (let i = start; i < end; i++) sums[i] += value / spans.length;
  }
  const largest = sums.reduce((most, sum) => Math.max(most, Math.abs(sum)), 0);
  const pieces = [];
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (sums[end] === sums[start]) continue;
    const [piece, sum] = [characters.slice(start, end).join(""), sums[start]];
    const background = tint(
      sum > 0 ? "--accent" : "--against",
      0.55 * (Math.abs(sum) / largest) ** 0.7,
    );
    pieces.push(
      sum ? h("mark", { title: format.number(sum), style: { background } }, piece) : piece,
    );
    start = end;
  }
  return h("p.coloured", { dir: "auto" }, pieces);
}

export function explanation(result, row, { labels, units, columns }) {
  if (Array.isArray(result.explanation)) {
    const gaps = result.explanation.map(({ feature, share }) => ({
      name: feature,
      value: share,
      text: format.percent(share),
    }));
    return gaps.length > 0 && [h("h3", {}, "What sets it apart from its unit"), bars(gaps, 1)];
  }
  if (!result.explanation?.contributions) return null;
  // With two labels, the one unit speaks for the second label, so for the first its signs are turned.
  const sign =
    units === 1 && !result.labels && result.top?.length === 2 && result.score < 0 ? -1 : 1;
  const parts = result.explanation.contributions.map((part) => ({
    ...part,
    name: part.feature,
    value: sign * part.contribution,
  }));
  const inColumn = (column) =>
    parts.filter((part) => part.spans && (part.column ?? columns.texts[0]) === column);
  return [
    h("h3", {}, "Why"),
    columns.texts.map((column) => colouredText(row[column] ?? "", inColumn(column))),
    bars(parts.slice(0, 8)),
    note(
      labels.length
        ? "Blue speaks for the answer, red against it."
        : "Blue raises the answer, red lowers it.",
    ),
  ];
}
