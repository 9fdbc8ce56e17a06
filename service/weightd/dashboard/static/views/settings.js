// Changing a model's settings, training again, and deleting it.
import { post, send } from "../lib/api.js";
import { action, ask, card, h, note, outlet } from "../lib/dom.js";
import { nullIsAValue, schemaFields } from "../parts/schema-form.js";

export function settingsView({ path, model, kind, inputSchema }) {
  const fields = {
    params: schemaFields(kind.params, model.params),
    input: schemaFields(inputSchema, model.input),
  };
  const [status, deletion] = [outlet(), outlet()];
  const form = h(
    "form.stack",
    { onsubmit: (event) => event.preventDefault() },
    card("Parameters", fields.params),
    card("Input", fields.input),
  );

  /** The service merges settings key by key, so an emptied field is sent as null. */
  const changes = (key) => ({
    ...Object.fromEntries(Object.keys(model[key]).map((name) => [name, null])),
    ...fields[key].values(),
  });

  async function save() {
    if (!form.reportValidity()) throw new Error("A field is not valid.");
    const filled = fields.input.values();
    for (const name of Object.keys(model.input)) {
      if (nullIsAValue(inputSchema.properties[name]) && !(name in filled)) {
        throw new Error(`Once set, ${name} cannot be left empty. Give a value, or null for none.`);
      }
    }
    const { params, input } = await (
      await send("PATCH", path, { params: changes("params"), input: changes("input") })
    ).json();
    Object.assign(model, { params, input });
    return h("p.success", {}, "Saved. The next run uses these settings.");
  }

  async function train() {
    await save();
    await post(`${path}/train`);
    location.hash = `#/models/${model.name}/training`;
  }

  async function remove() {
    const warning = note(
      "Its versions, stored rows and history go with it. This cannot be undone.",
    );
    if (!(await ask(`Delete ${model.name}?`, warning, "Delete", "danger"))) return;
    await send("DELETE", path);
    location.hash = "#/";
  }

  const saving = h(
    "div.row",
    {},
    action("Save and train again", status, train, "primary"),
    action("Save", status, save),
  );
  return [
    form,
    status,
    deletion,
    h("div.row.apart", {}, saving, action("Delete model", deletion, remove, "danger")),
  ];
}
