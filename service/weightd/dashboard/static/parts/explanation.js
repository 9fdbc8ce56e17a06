// Why a model answered as it did.
import { tint } from "../lib/colors.js";
import { h, note, scrolling } from "../lib/dom.js";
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
  return h("div.short", {}, scrolling("The text", h("p.coloured", { dir: "auto" }, pieces)));
}

export function explanation(result, row, { labels, units, columns }, label) {
  if (Array.isArray(result.explanation)) {
    const gaps = result.explanation.map(({ feature, share, q, value, expected }) => ({
      name: feature,
      value: share ?? q,
      text:
        expected == null
          ? format.percent(share)
          : `${format.answer(value)}, expected ${format.answer(expected)}`,
    }));
    return gaps.length > 0 && [h("h3", {}, "What is unusual about it"), bars(gaps)];
  }
  if (!result.explanation?.contributions) return null;
  // With two labels, the one unit speaks for the second label, so for the first its signs are turned.
  const sign =
    units === 1 && !result.labels && result.top?.length === 2 && result.score < 0 ? -1 : 1;
  const parts = result.explanation.contributions.map((part) => ({
    ...part,
    name: format.term(part.feature),
    value: sign * part.contribution,
  }));
  const inColumn = (column) =>
    parts.filter((part) => part.spans && (part.column ?? columns.texts[0]) === column);
  return [
    h("h3", {}, label == null ? "Why" : `Why ${format.label(label)}`),
    columns.texts.map((column) => colouredText(row[column] ?? "", inColumn(column))),
    bars(parts.slice(0, 8)),
    note(
      labels.length
        ? "Blue speaks for the answer, red against it."
        : "Blue raises the answer, red lowers it.",
    ),
  ];
}
