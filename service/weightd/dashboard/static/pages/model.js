// One model: its heading, and a tab for each view that its replies can fill.
import { useMemo, useRef, useState } from "preact/hooks";
import { get, modelPath, refused } from "../lib/api.js";
import { labelColors } from "../lib/colors.js";
import { Dialog } from "../lib/dialog.js";
import { badge, h, problem, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, ViewContext } from "../lib/hooks.js";
import { kindName } from "../lib/words.js";
import { link, loaded } from "../parts/controls.js";
import { answerType } from "../parts/lessons.js";
import { Rows } from "../parts/rows.js";
import { CategoriesView } from "../views/categories.js";
import { StoredDataView } from "../views/data.js";
import { EvaluateView } from "../views/evaluate.js";
import { LabelView } from "../views/label.js";
import { LandscapeView } from "../views/landscape.js";
import { MapView } from "../views/map.js";
import { ScoresView } from "../views/scores.js";
import { SettingsView } from "../views/settings.js";
import { TrainingView } from "../views/training.js";
import { TryView } from "../views/try.js";
import { VersionsView } from "../views/versions.js";
import { WatchView } from "../views/watch.js";
import { WeightsView } from "../views/weights.js";

const POLL_DELAY = 2000;

/**
 * The first tab that applies is the one that opens. No rule knows a kind's name.
 * @type {[string, () => Children, (view: View) => unknown][]}
 */
const TABS = [
  ["map", MapView, ({ unit }) => unit?.neighbors],
  ["scores", ScoresView, ({ unit }) => unit && "variance_explained" in unit],
  ["categories", CategoriesView, ({ unit }) => unit?.hits != null && !unit.neighbors],
  ["try", TryView, ({ version }) => version],
  ["label", LabelView, answerType],
  ["evaluate", EvaluateView, ({ version }) => version],
  ["watch", WatchView, ({ version }) => version],
  ["data", StoredDataView, () => true],
  ["training", TrainingView, () => true],
  ["versions", VersionsView, () => true],
  ["weights", WeightsView, ({ unit }) => unit && unit.hits == null && (unit.terms || unit.columns)],
  [
    "landscape",
    LandscapeView,
    ({ version, kind }) => version?.run && kind.calls.includes("landscape"),
  ],
  ["settings", SettingsView, () => true],
];

/** The model with its live version. `before` spares asking again for what cannot have changed. */
async function read(path, before, signal) {
  const model = await get(path, {}, signal);
  const kinds = before?.kinds ?? (await get("v1/kinds", {}, signal));
  const number = model.active_version;
  if (!number) return { model, kinds, version: null, unit: null };
  if (before?.model.id !== model.id || before.model.active_version !== number) before = null;
  const [version, unit] = await Promise.all([
    get(`${path}/versions/${number}`, {}, signal),
    before?.unit ??
      get(`${path}/units`, { limit: 1, terms: 1, columns: 1 }, signal).then(
        (page) => page.units[0],
      ),
  ]);
  return { model, kinds, version, unit };
}

/** Follows the model. `refresh` resolves once the page has a state from after its call. */
function useModel(path) {
  const [turn, setTurn] = useState(0);
  const latest = useRef(/** @type {Json} */ ({ waiting: [] })).current;
  async function load(signal) {
    const asked = [...latest.waiting];
    try {
      const state = await read(path, latest.state, signal);
      // Lessons from elsewhere only raise a notice, as reloading for each would never end.
      const same = latest.turn === turn && latest.state.version?.version === state.version?.version;
      return Object.assign(latest, {
        turn,
        state: { ...state, turn, seen: same ? latest.state.seen : state.version?.updates },
      }).state;
    } finally {
      // After the page has drawn the state.
      if (!signal.aborted)
        setTimeout(() => latest.waiting.splice(0, asked.length).map((resolve) => resolve()));
    }
  }
  const loading = useLoad(load, [path], { again: [turn], every: () => POLL_DELAY });
  const refresh = () =>
    new Promise((resolve) => {
      latest.waiting.push(resolve);
      setTurn((n) => n + 1);
    });
  return { loading, refresh };
}

function facts(version) {
  if (!version) return "Not trained yet";
  const counts = [
    [version.labels.length, "label"],
    [version.updates, "lesson"],
  ].filter(([amount]) => amount);
  return [
    `Version ${version.version} is live`,
    ...counts.map(([amount, noun]) => format.count(amount, noun)),
  ].join(" · ");
}

function Tabs({ path, state, wanted, refresh }) {
  const { model, kinds, version, unit, turn, seen } = state;
  const [rows, setRows] = useState(/** @type {Json | null} */ (null));
  const [closedTables, setClosedTables] = useState(0);
  const onClose = () => {
    setRows(null);
    setClosedTables(closedTables + 1);
  };
  const stamp = [model.id, version?.version, turn].join();
  const colorOf = useMemo(() => labelColors(version?.labels ?? []), [String(version?.labels)]);
  const kind = kinds.kinds.find((it) => it.name === model.kind);
  const showRows = (title, filter) => setRows({ title, filter });
  /** @type {View} */
  const view = {
    path,
    model,
    kind,
    inputSchema: kinds.input,
    version,
    unit,
    stamp,
    turn,
    closedTables,
    colorOf,
    refresh,
    showRows,
  };
  const tabs = TABS.filter(([, , applies]) => applies(view));
  const named = (name) => tabs.find(([tab]) => tab === name);
  const [current, content] = named(wanted) ?? (version ? null : named("training")) ?? tabs[0];
  /** @param {(typeof TABS)[0]} entry */
  const tabLink = ([tab]) =>
    h(
      "a",
      { href: `#/models/${model.name}/${tab}`, "aria-current": tab === current ? "page" : null },
      format.title(tab),
    );
  const elsewhere =
    version &&
    version.updates !== seen &&
    h(
      "p.warning.row",
      { role: "status" },
      "The model has learned elsewhere since this was loaded.",
      link("Refresh", refresh),
    );
  return h(
    ViewContext.Provider,
    { value: view },
    h(
      "div.row",
      {},
      h("h1", {}, model.name),
      badge(kindName(model.kind)),
      h("p.note", { role: "status" }, facts(version)),
      elsewhere,
    ),
    h("nav.tabs", { "aria-label": "Views" }, tabs.map(tabLink)),
    h(content, { key: `${model.id} ${current}` }),
    rows && h(Dialog, { title: rows.title, wide: true, onClose }, h(Rows, { filter: rows.filter })),
  );
}

/** @param {{name: string, tab?: string}} props */
export function ModelPage({ name, tab }) {
  const path = modelPath(name);
  const { loading, refresh } = useModel(path);
  if (refused(loading.error, 404)) {
    return row(
      problem(`There is no model named ${name}. It may have been renamed or deleted.`),
      h("a", { href: "#/" }, "All models"),
    );
  }
  const busy = loading.busy && !loading.data;
  return loaded({ ...loading, busy }, (state) => h(Tabs, { path, state, wanted: tab, refresh }));
}
