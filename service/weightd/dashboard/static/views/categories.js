// The categories of an ART network.
import { all, get } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { card, h, note, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useTrained } from "../lib/hooks.js";
import { LineChart } from "../parts/chart.js";
import { Growing, link, loaded } from "../parts/controls.js";
import { bars } from "../parts/figures.js";
import { groupCard, groupName } from "../parts/unit.js";

const MOST_BARS = 12;

/** The number of categories after each epoch and lesson. */
async function growth({ path, version }, signal) {
  const pointsOf = async (filter) =>
    (await get(`${path}/history`, { ...filter, max_points: 500 }, signal)).points;
  const lessons = (await pointsOf({ source: "update" })).filter((it) => it.time >= version.created);
  const points = [...(version.run ? await pointsOf({ run: version.run }) : []), ...lessons];
  return [0, ...points.map((point) => point.units).filter(Number.isFinite)];
}

export function CategoriesView() {
  const view = useTrained();
  const { path, version, stamp, colorOf, showRows } = view;
  const loading = useLoad(
    (signal) =>
      Promise.all([all(`${path}/clusters`, "clusters", {}, signal), growth(view, signal)]),
    [version.version],
    { again: [stamp] },
  );
  const color = (it) => (it.label == null ? distinct(it.cluster) : colorOf(it.label));
  const show = (it) =>
    groupCard(it, color(it), colorOf, () => showRows(groupName(it), { cluster: it.cluster }));
  return loaded(loading, ([clusters, y]) => {
    const entries = clusters.toSorted((a, b) => b.size - a.size);
    const sizes = entries
      .slice(0, MOST_BARS)
      .map((it) => ({ name: groupName(it), value: it.size, color: color(it) }));
    const lines = [{ name: "Categories", color: distinct(0), x: [...y.keys()], y }];
    const vigilance = `The vigilance is ${format.number(version.params.vigilance)}. A higher one makes more and narrower categories.`;
    return [
      h(
        "div.grid.wide",
        {},
        card(
          entries.length > MOST_BARS ? `The ${MOST_BARS} largest of ${entries.length}` : "Sizes",
          bars(sizes),
          note(vigilance),
          row(link("Show unusual rows", () => showRows("Unusual rows", { novel: true }), "plain")),
        ),
        y.length > 2 &&
          card("Growth", h(LineChart, { name: "Growth", lines, across: "Epochs, then lessons" })),
      ),
      h(Growing, { container: "div.grid", entries, size: 24, show }),
    ];
  });
}
