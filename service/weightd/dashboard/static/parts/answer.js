// Asking a model about one row, and showing whatever its result holds.
import { post } from "../lib/api.js";
import { badge, h, note } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { bars, shareBars, tiles } from "./figures.js";

/** Sends those of the `wanted` options that the kind takes. */
export async function predict({ path, kind }, row, wanted) {
  const options = Object.entries(wanted).filter(([name]) => name in kind.options.properties);
  return (await post(`${path}/predict`, { rows: [row], ...Object.fromEntries(options) }))
    .results[0];
}

function headline(result) {
  if (result.reason) return "No answer";
  if (result.labels) return format.label(result.labels) || "No label applies";
  if (result.label != null) return format.label(result.label);
  if (result.value != null) return format.number(result.value);
  return result.unit != null ? `Unit ${result.unit}` : "Result";
}

export function answer(result, colorOf) {
  const { label, value, probability, ...others } = result;
  const named = result.values
    ? Object.entries(result.values)
    : (result.scores ?? []).map((score, i) => [`Score ${i + 1}`, score]);
  return [
    h(
      "div.row",
      {},
      h("bdi.headline", {}, headline(result)),
      result.novel && badge("unlike the training rows", "warn"),
    ),
    result.reason && note(result.reason),
    result.top?.length > 0 && shareBars(result.top, "probability", colorOf),
    named.length > 0 && bars(named.slice(0, 10).map(([name, value]) => ({ name, value }))),
    !result.top && tiles({ probability, ...others }, 8),
  ];
}
