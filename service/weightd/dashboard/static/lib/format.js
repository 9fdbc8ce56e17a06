// Numbers, names and times for people.
import { METRICS } from "./words.js";

const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, useGrouping: "min2" });
const SHARES =
  /accuracy$|f1$|share$|explained$|^precision$|^recall$|^probability$|^coverage$|^fault_recall$|^false_alarms$/;
const ACRONYMS = {
  rmse: "RMSE",
  mae: "MAE",
  r2: "R²",
  t2: "T²",
  t2_limit: "T² limit",
  macro_f1: "Macro F1",
  micro_f1: "Micro F1",
  f1: "F1",
  novelty_auc: "Novelty AUC",
  support: "Rows",
};
const LEADING = Object.keys(METRICS);

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-4)) return value.toExponential(2);
  // Four digits have no comma, as they may be a year.
  return size >= 1e4 ? Math.round(value).toLocaleString("en") : precise.format(value || 0);
}

export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const metric = (name, value) => (SHARES.test(name) ? percent(value) : number(value));
export const title = (name) =>
  ACRONYMS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const count = (amount, noun) =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
export const label = (value) => (value == null ? "–" : [value].flat().join(", "));
/** A stored cell or an answer, with all its digits. */
export const cell = (value) =>
  value?.constructor === Object
    ? Object.entries(value)
        .map(([name, it]) => `${name} ${number(it)}`)
        .join(", ")
    : label(value);
export const answer = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? number(value) : cell(value) || "no label";
export const term = (name) => name.replace("<s>", "(at the start)").replace("</s>", "(at the end)");
export const time = (iso) =>
  new Date(iso)
    .toLocaleString([], { dateStyle: "medium", timeStyle: "short" })
    .replaceAll(" ", "\u00a0");

/** The `[name, value]` of the metrics that the page can explain, the most telling first. */
export const figures = (metrics) =>
  LEADING.filter((name) => typeof metrics?.[name] === "number").map((name) => [
    name,
    metrics[name],
  ]);

export const setting = (value) =>
  typeof value === "number" ? number(value) : JSON.stringify(value).replaceAll('"', "");

/** For each of several runs or versions, the settings in which it differs from others. */
export function differences(entries) {
  const settings = entries.map((entry) => ({ ...entry.input, ...entry.params }));
  // Null is a value still to be chosen, which differs from nothing.
  const values = (name) =>
    settings.filter((one) => one[name] != null).map((one) => setting(one[name]));
  const names = [...new Set(settings.flatMap(Object.keys))].filter(
    (name) => new Set(values(name)).size > 1,
  );
  return settings.map((one) =>
    names
      .filter((name) => one[name] != null)
      .map((name) => `${title(name)} ${setting(one[name])}`)
      .join(", "),
  );
}

/** A typed label, as a number where all known ones are numbers. */
export function typedLabel(text, known) {
  const numeric = known.length > 0 && known.every((it) => typeof it === "number");
  return numeric && String(Number(text)) === text ? Number(text) : text;
}

/** What is left of a label without case, spaces, dashes and underscores. */
export const labelKey = (label) =>
  String(label)
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();
