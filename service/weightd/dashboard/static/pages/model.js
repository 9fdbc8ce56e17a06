// One model: its heading, and a tab for each view that its replies can fill.
import { get, modelPath } from "../lib/api.js";
import { labelColors } from "../lib/colors.js";
import { badge, h, note, outlet } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { dataView } from "../views/data.js";
import { evaluateView } from "../views/evaluate.js";
import { landscapeView } from "../views/landscape.js";
import { mapView } from "../views/map.js";
import { scoresView } from "../views/scores.js";
import { settingsView } from "../views/settings.js";
import { trainingView } from "../views/training.js";
import { tryView } from "../views/try.js";
import { unitsView } from "../views/units.js";
import { versionsView } from "../views/versions.js";

const isMap = ({ unit }) => unit?.neighbors;

// The first tab that applies is the one that opens. No rule knows a kind's name.
const TABS = [
  ["map", mapView, isMap],
  ["scores", scoresView, ({ unit }) => unit && "variance_explained" in unit],
  ["categories", unitsView, (context) => context.unit?.hits != null && !isMap(context)],
  ["training", trainingView, () => true],
  ["try", tryView, ({ version }) => version],
  ["weights", unitsView, ({ unit }) => unit && unit.hits == null && (unit.terms || unit.columns)],
  ["evaluate", evaluateView, ({ version }) => version],
  [
    "landscape",
    landscapeView,
    ({ version, kind }) => version?.metrics.epochs && kind.calls.includes("landscape"),
  ],
  ["versions", versionsView, ({ version }) => version],
  ["data", dataView, () => true],
  ["settings", settingsView, () => true],
];

async function load(name) {
  const path = modelPath(name);
  const [model, { kinds, input }] = await Promise.all([get(path), get("v1/kinds")]);
  const context = {
    path,
    model,
    inputSchema: input,
    kind: kinds.find((kind) => kind.name === model.kind),
  };
  if (!model.active_version) return context;
  const [version, { units }] = await Promise.all([
    get(`${path}/versions/${model.active_version}`),
    get(`${path}/units`, { limit: 1, terms: 1 }),
  ]);
  return { ...context, version, unit: units[0], colorOf: labelColors(version.labels) };
}

function facts(version) {
  if (!version) return "Not trained yet";
  const counts = [
    [version.units, "unit"],
    [version.features, "feature"],
    [version.labels.length, "label"],
  ];
  return [
    `Version ${version.version}`,
    ...counts.filter(([amount]) => amount).map((pair) => format.count(...pair)),
  ].join(" · ");
}

export async function modelPage(name, wanted, signal, reload) {
  const context = { ...(await load(name)), signal, reload };
  const tabs = TABS.filter(([, , applies]) => applies(context));
  const [current, view] = tabs.find(([tab]) => tab === wanted) ?? tabs[0];
  const link = ([tab]) =>
    h(
      "a",
      { href: `#/models/${name}/${tab}`, "aria-current": tab === current && "page" },
      format.title(tab),
    );
  const content = outlet();
  content.ariaLive = "off";
  await content.show(() => view(context));
  return [
    h("div.row", {}, h("h1", {}, name), badge(context.model.kind), note(facts(context.version))),
    h("nav.tabs", { "aria-label": "Views" }, tabs.map(link)),
    content,
  ];
}
