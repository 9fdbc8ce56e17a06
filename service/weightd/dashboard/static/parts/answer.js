// Asking a model about one row, and showing whatever its result holds.
import { query } from "../lib/api.js";
import { badge, h, note, row, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { plainly } from "../lib/words.js";
import { bars, shareBars } from "./figures.js";

/**
 * By the version that the page shows, and with those of the `wanted` options that the kind takes.
 * @param {View} view @returns {Promise<Json>}
 */
export async function predict({ path, kind, version }, cells, wanted, signal) {
  const taken = Object.entries(wanted).filter(([name]) => name in kind.options.properties);
  const body = {
    rows: [cells],
    version: version?.version,
    traffic: false,
    ...Object.fromEntries(taken),
  };
  return (await query(`${path}/predict`, { body, signal })).results[0];
}

/** @param {Json} result @param {string[]} targets */
function headline(result, [target]) {
  if (result.reason) return "No answer";
  if (result.labels) return format.label(result.labels) || "No label applies";
  if (result.label != null) return format.label(result.label);
  if (result.value != null) return `${target}: ${format.number(result.value)}`;
  return result.unit != null ? `Unit ${result.unit}` : "Result";
}

/** @param {Json} result @param {TrainedView} view */
export function answer(result, { version, colorOf }) {
  const named = result.values
    ? Object.entries(result.values)
    : (result.scores ?? []).map((score, i) => [`Component ${i + 1}`, score]);
  const unknown = Object.entries(result.unknown_values ?? {});
  return [
    row(
      h("bdi.headline", {}, headline(result, version.columns.targets)),
      result.novel && badge("unlike the training rows", "warn"),
      result.taught && badge("as taught", "succeeded"),
    ),
    result.reason && note(plainly(result.reason)),
    warnings(unknown.map(([column, value]) => `No training row has “${value}” as ${column}.`)),
    result.top?.length > 0 && shareBars(result.top, "probability", colorOf),
    named.length > 0 && bars(named.slice(0, 10).map(([name, value]) => ({ name, value }))),
  ];
}
