// A form for one row of a version's input columns.
import { get } from "../lib/api.js";
import { folded, h, note, row } from "../lib/dom.js";
import { useAction, useLoad, useTrained } from "../lib/hooks.js";
import { button, field, input, outcome, select } from "./controls.js";

const MOST_UNFOLDED = 16;
const MOST_FEATURES = 5000;

/**
 * The row that the typed texts stand for, or null if all are empty.
 * @param {Columns} columns
 * @param {Map<string, string>} typed
 */
export function typedRow({ texts, numbers, categories }, typed) {
  const cell = (name) => {
    const text = typed.get(name);
    return [name, text ? (numbers.includes(name) ? Number(text) : text) : null];
  };
  const cells = [...texts, ...numbers, ...categories].map(cell);
  return cells.some(([, value]) => value !== null) ? Object.fromEntries(cells) : null;
}

/** @param {{typed: Map<string, string>, setTyped(typed: Map<string, string>): void}} props */
export function RowForm({ typed, setTyped }) {
  const { path, version } = useTrained();
  const { texts, numbers, categories } = version.columns;
  const action = useAction();
  const known = useLoad(
    async (signal) =>
      categories.length
        ? (await get(`${path}/weights`, { limit: MOST_FEATURES, unit_limit: 1 }, signal)).features
        : [],
    [version.version],
  );
  const setter = (name) => (text) => setTyped(new Map(typed).set(name, text));

  function category(name) {
    const own = (known.data ?? []).filter((feature) => feature.startsWith(`${name}=`));
    const values = own.map((feature) => feature.slice(name.length + 1));
    const text = typed.get(name) ?? "";
    // Where the list may lack some values, any can be typed.
    if (!own.length || own.at(-1) === known.data[MOST_FEATURES - 1])
      return input(text, setter(name));
    return select(
      [...new Set(["", ...values, text])].map((it) => [it, it]),
      text,
      setter(name),
    );
  }

  async function takeStored() {
    const seed = Math.floor(Math.random() * 1e9);
    const [stored] = (await get(`${path}/examples`, { sample: 1, seed })).examples;
    if (!stored) return note("The model has no stored rows.");
    setTyped(new Map(Object.entries(stored).map(([name, cell]) => [name, String(cell ?? "")])));
  }

  const area = (name) =>
    h("textarea", {
      rows: 3,
      dir: "auto",
      value: typed.get(name) ?? "",
      onInput: (event) => setter(name)(event.target.value),
    });
  const amount = (name) =>
    input(typed.get(name) ?? "", setter(name), { type: "number", step: "any" });
  const cells = [
    ...numbers.map((it) => field(it, amount(it))),
    ...categories.map((it) => field(it, category(it))),
  ];
  const grid = cells.length > 0 && h("div.fields.compact", {}, cells);
  return [
    texts.map((name) => field(name, area(name))),
    cells.length > MOST_UNFOLDED ? folded(`${cells.length} columns`, grid) : grid,
    row(button(action, "Take a stored row", takeStored)),
    outcome(action),
  ];
}
