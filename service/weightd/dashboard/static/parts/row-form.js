// A form for one row of a version's input columns.
import { get } from "../lib/api.js";
import { action, h, note, outlet } from "../lib/dom.js";
import { folded } from "./schema-form.js";

const MOST_UNFOLDED = 16;

/** Calls `onrow` shortly after each change, with null if all fields are empty. */
export function rowForm({ path, version: { columns } }, onrow) {
  const numbers = columns.numbers.map((name) => [
    name,
    h("input", { type: "number", step: "any" }),
  ]);
  const categories = columns.categories.map((name) => [name, h("input")]);
  const texts = columns.texts.map((name) => [
    name,
    h("textarea", { rows: 3, dir: "auto", placeholder: "Type a text…" }),
  ]);
  const cells = [...numbers, ...categories];
  const inputs = [...texts, ...cells];
  const valueOf = (input) =>
    input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value;
  const submit = () => {
    const row = inputs.map(([name, input]) => [name, valueOf(input)]);
    onrow(row.some(([, value]) => value !== null) ? Object.fromEntries(row) : null);
  };

  const status = outlet();
  async function takeStored() {
    const { total } = await get(`${path}/examples`, { limit: 1 });
    if (!total) return note("The model has no stored rows.");
    const { examples } = await get(`${path}/examples`, {
      limit: 1,
      offset: Math.floor(Math.random() * total),
    });
    for (const [name, input] of inputs) input.value = examples[0][name] ?? "";
    submit();
  }

  let pause;
  const oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(submit, 150);
  };
  const field = ([name, input]) => h("label.field", {}, h("bdi", {}, name), input);
  const grid = cells.length > 0 && h("div.fields.compact", {}, cells.map(field));
  return h(
    "form.stack",
    { oninput, onsubmit: (event) => event.preventDefault() },
    texts.map(field),
    cells.length > MOST_UNFOLDED ? folded(`${cells.length} columns`, grid) : grid,
    h("div.row", {}, action("Take a stored row", status, takeStored)),
    status,
  );
}
