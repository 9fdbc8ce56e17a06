// Numbers, names and times for people.

const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const SHARES = /accuracy$|f1$|share$|explained$|^precision$|^recall$|^probability$|^coverage$/;
const ACRONYMS = {
  rmse: "RMSE",
  mae: "MAE",
  r2: "R²",
  t2: "T²",
  t2_limit: "T² limit",
  macro_f1: "Macro F1",
  micro_f1: "Micro F1",
  f1: "F1",
};
const LEADING = [
  "accuracy",
  "macro_f1",
  "rmse",
  "r2",
  "quantization_error",
  "topographic_error",
  "units",
  "variance_explained",
  "error",
];

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-4)) return value.toExponential(2);
  return size >= 1000 ? Math.round(value).toLocaleString("en") : precise.format(value || 0);
}

export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const metric = (name, value) => (SHARES.test(name) ? percent(value) : number(value));
export const title = (name) =>
  ACRONYMS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const label = (value) => (value == null ? "–" : [value].flat().join(", "));
export const time = (iso) =>
  new Date(iso)
    .toLocaleString([], { dateStyle: "medium", timeStyle: "short" })
    .replaceAll(" ", "\u00a0");

/** The `[name, value]` of a reply's plain numbers, the most telling first. */
export function figures(metrics) {
  const rank = (name) => (LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length);
  const numbers = Object.entries(metrics ?? {}).filter(
    ([name, value]) => typeof value === "number" && name !== "measured_rows",
  );
  return numbers.sort(([a], [b]) => rank(a) - rank(b));
}

/** The settings in which each of several runs or versions differs from the others. */
export function differences(entries) {
  const settings = entries.map((entry) => ({ ...entry.input, ...entry.params }));
  const differs = (name) => new Set(settings.map((one) => JSON.stringify(one[name]))).size > 1;
  const shown = (value) =>
    typeof value === "number" ? number(value) : JSON.stringify(value).replaceAll('"', "");
  const names = [...new Set(settings.flatMap(Object.keys))].filter(differs);
  return settings.map((one) =>
    names
      .filter((name) => one[name] != null)
      .map((name) => `${name}=${shown(one[name])}`)
      .join(" "),
  );
}
