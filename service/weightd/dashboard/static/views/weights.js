// The strongest weights of each label, target or hidden unit.
import { useState } from "preact/hooks";
import { all } from "../lib/api.js";
import { card, h, note, row, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useTrained } from "../lib/hooks.js";
import { Growing, link, loaded, search } from "../parts/controls.js";
import { unitDetails } from "../parts/unit.js";

const LISTS = ["terms", "terms_against", "opposite_terms", "columns"];

export function WeightsView() {
  const { path, version, stamp, colorOf, showRows } = useTrained();
  const [typed, setTyped] = useState("");
  const terms = version.units > 500 ? 10 : 100;
  const units = useLoad((signal) => all(`${path}/units`, "units", { terms }, signal), [], {
    again: [stamp],
  });
  const has = (name) =>
    String(name ?? "")
      .toLowerCase()
      .includes(typed.toLowerCase());
  const hidden = version.labels.length > 0 && version.units > version.labels.length;

  function found(unit) {
    const wanted = (it) => has(unit.label ?? unit.target) || has(it.term ?? it.column);
    const lists = LISTS.map((list) => [list, unit[list]?.filter(wanted).slice(0, 10)]);
    return lists.some(([, own]) => own?.length) ? { ...unit, ...Object.fromEntries(lists) } : [];
  }

  function show(unit) {
    const name = format.label(unit.label ?? unit.target ?? `Component ${unit.unit + 1}`);
    const labelled = unit.label != null && !hidden;
    return card(
      hidden
        ? `Hidden unit ${unit.unit}`
        : labelled
          ? link([swatch(colorOf(unit.label)), name], () => showRows(name, { label: unit.label }))
          : name,
      unitDetails(unit, null, colorOf),
    );
  }

  return [
    row(
      search("Find a label or a word", typed, setTyped),
      note(
        hidden
          ? "Hidden units stand for no label. These are the words that excite each."
          : `The search covers each unit's ${terms} strongest weights.`,
      ),
    ),
    loaded(units, (every) => {
      const entries = every.flatMap(found);
      return entries.length
        ? h(Growing, { container: "div.grid", entries, size: 24, show })
        : note("Nothing matches.");
    }),
  ];
}
