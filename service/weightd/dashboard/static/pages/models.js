// The list of models.
import { useState } from "preact/hooks";
import { all, get, isOpen, modelPath, newest } from "../lib/api.js";
import { badge, h, note, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { kindName } from "../lib/words.js";
import { Growing, loaded, search } from "../parts/controls.js";
import { provenance, tiles } from "../parts/figures.js";

const newModel = () => h("a.button.primary", { href: "#/new" }, "New model");

function ModelCard({ model }) {
  const { name, kind, description, active_version: number, changed } = model;
  const path = modelPath(name);
  const summary = useLoad(
    (signal) =>
      Promise.all([
        newest(`${path}/runs`, "runs", 1, signal),
        number && get(`${path}/versions/${number}`, {}, signal),
      ]),
    [model.id],
    { again: [model.revision, number], every: (data) => (isOpen(data?.[0][0]) ? 1000 : 15000) },
  );
  const [[run], version] = summary.data ?? [[]];
  const live = version && [tiles(version.metrics, 2, false), provenance(version.metrics)];
  return h(
    "a.card",
    { href: `#/models/${name}`, "aria-busy": summary.busy },
    h("div.row.apart", {}, h("h2", {}, name), badge(kindName(kind))),
    description && h("p.long.cut", {}, description),
    live,
    h(
      "div.row.last",
      {},
      note(number ? `Version ${number}` : "Not trained yet", ` · ${format.time(changed)}`),
      isOpen(run) && badge("training", "running"),
      run?.state === "failed" && badge("training failed", "failed"),
    ),
  );
}

const welcome = () =>
  h(
    "section.card.welcome",
    {},
    h("img", { src: "dashboard/icon.svg", alt: "" }),
    h("h1", {}, "No models yet"),
    note("Start from a file of texts or numbers, with or without labels."),
    newModel(),
    note(
      "For ready-made examples, start the service with ",
      h("code", {}, "weightd serve --demo"),
      ".",
    ),
  );

export function ModelsPage() {
  const [typed, setTyped] = useState("");
  const list = useLoad((signal) => all("v1/models", "models", {}, signal), [], {
    every: () => 3000,
  });
  return loaded(list, (models) => {
    if (!models.length) return welcome();
    const entries = models.filter(({ name, kind }) =>
      `${name} ${kind} ${kindName(kind)}`.toLowerCase().includes(typed.toLowerCase()),
    );
    const show = (model) => h(ModelCard, { key: model.id, model });
    return [
      h(
        "div.row.apart",
        {},
        h("h1", {}, "Models"),
        row(search("Find a model", typed, setTyped), newModel()),
      ),
      entries.length
        ? h(Growing, { container: "div.grid", entries, size: 24, show })
        : note("No model matches."),
    ];
  });
}
