// Creating a model.
import { get, post } from "../lib/api.js";
import { card, fill, h, outlet } from "../lib/dom.js";
import { folded, schemaFields } from "../parts/schema-form.js";

export async function createPage() {
  const { kinds, input: inputSchema } = await get("v1/kinds");
  const name = h("input", {
    name: "model",
    required: true,
    autocomplete: "off",
    placeholder: "my-model",
  });
  const [paramsPlace, input, status] = [h("div"), schemaFields(inputSchema), outlet()];
  let kind, params;

  function choose(chosen) {
    [kind, params] = [chosen, schemaFields(chosen.params)];
    fill(paramsPlace, params);
  }

  function onsubmit(event) {
    event.preventDefault();
    status.show(async () => {
      const model = await post("v1/models", {
        name: name.value.trim(),
        kind: kind.name,
        params: params.values(),
        input: input.values(),
      });
      location.hash = `#/models/${model.name}/data`;
    });
  }

  const option = (one) =>
    h(
      "label.kind",
      {},
      h("input", {
        type: "radio",
        name: "kind",
        value: one.name,
        required: true,
        onchange: () => choose(one),
      }),
      h("strong", {}, one.name),
      h("small", {}, one.summary),
    );
  fill(paramsPlace, h("p.note", {}, "Choose a kind first."));
  return h(
    "form.stack",
    { onsubmit },
    h("h1", {}, "New model"),
    card(
      null,
      h("label.field.short", {}, "Name", name),
      h("fieldset", {}, h("legend", {}, "Kind"), h("div.fields", {}, kinds.map(option))),
      folded("Parameters (optional)", paramsPlace),
      folded("Input (optional)", input),
      status,
      h("div.row", {}, h("button.primary", {}, "Create model")),
    ),
  );
}
