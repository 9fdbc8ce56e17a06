// Changing a model's settings, training again, and deleting it.
import { useState } from "preact/hooks";
import { change, get } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { card, h, note, row, success } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useDraft, useView } from "../lib/hooks.js";
import { button, checkbox, during, link, outcome } from "../parts/controls.js";
import { editedValues, schemaFields } from "../parts/schema-form.js";

export function SettingsView() {
  const { path, model, version, kind, inputSchema, refresh } = useView();
  const [params, setParams] = useDraft("params", {});
  const [input, setInput] = useDraft("input", {});
  const [candidate, setCandidate] = useState(false);
  const action = useAction();
  // `type` applies only to the next upload, whose roles are set under Data.
  const { type: _, ...inputs } = inputSchema.properties;
  const edited = Object.keys({ ...params, ...input });
  const discard = () => [setParams({}), setInput({})];

  /** Only the edited fields are sent, so that others' changes to the rest stay. */
  async function save() {
    const body = {
      params: editedValues(kind.params.properties, params),
      input: editedValues(inputs, input),
    };
    if (edited.length) await change("PATCH", path, { body });
    await refresh();
    discard();
    return success("Saved. The next training uses these settings.");
  }

  async function train() {
    await save();
    await change("POST", `${path}/train`, { options: { activate: !candidate } });
    location.hash = `#/models/${model.name}/training`;
  }

  async function remove() {
    const totals = ["versions", "examples"].map(
      async (list) => (await get(`${path}/${list}`, { limit: 1 })).total,
    );
    const [versions, rows] = await Promise.all(totals);
    const loss = `Its ${format.count(versions, "version")} and ${format.count(rows, "learned row")} go with it, as do its other rows and its history. This cannot be undone.`;
    if (!(await ask(`Delete ${model.name}?`, note(loss), "Delete", "danger"))) return;
    await change("DELETE", path);
    location.hash = "#/";
  }

  return [
    during(
      action,
      card("How it learns", schemaFields(kind.params.properties, model.params, params, setParams)),
      card("How it reads rows", schemaFields(inputs, model.input, input, setInput)),
    ),
    edited.length > 0 &&
      row(note(`Not saved yet: ${edited.map(format.title).join(", ")}.`), link("Discard", discard)),
    outcome(action),
    h(
      "div.row.apart",
      {},
      row(
        button(action, "Save and train again", train, "primary"),
        button(action, "Save", save),
        version && checkbox("Keep the new version as a candidate", candidate, setCandidate),
      ),
      button(action, "Delete model", remove, "danger"),
    ),
  ];
}
