// The ways in which a map's units can be coloured.
import { bulk, distinct, graded, within } from "../lib/colors.js";
import * as format from "../lib/format.js";
import { colorBar, legend } from "./figures.js";
import { groupName } from "./unit.js";

export function gradedLayer(units, measure, about = "", reversed = false) {
  const range = bulk(units.map(measure));
  const bend = (share) => (reversed ? 1 - share : share);
  const cellOf = (unit) => ({
    color: measure(unit) != null && graded(bend(within(range, measure(unit)))),
  });
  return { about, key: colorBar(range, bend), cellOf };
}

/** A cell's area shows a count. */
export function countLayer(units, countOf, color, about) {
  const most = bulk(units.map(countOf).filter(Boolean))[1] || 1;
  return {
    about,
    cellOf: (unit) => ({
      color,
      size: Math.sqrt(Math.min(countOf(unit) / most, 1)),
      text: countOf(unit) > most / 2 && String(countOf(unit)),
    }),
  };
}

/** Past the labels' colours, so that none has two meanings. */
export const clusterColor = ({ cluster }, { labels }) => distinct(labels.length + cluster);

/** Each cluster's name, at the unit nearest its middle. The largest come first. */
function clusterNames(units, clusters) {
  return clusters
    .toSorted((a, b) => b.size - a.size)
    .map((cluster) => {
      const own = cluster.units.map((unit) => units[unit]);
      const [x, y] = ["x", "y"].map(
        (side) => own.reduce((sum, unit) => sum + unit[side], 0) / own.length,
      );
      const gap = (unit) => Math.hypot(unit.x - x, unit.y - y);
      return {
        unit: own.reduce((a, b) => (gap(b) < gap(a) ? b : a)),
        text: groupName(cluster).slice(0, 32),
      };
    });
}

/**
 * Those that these units can fill, by name.
 * @param {Json[]} units
 * @param {Json[]} clusters
 * @param {TrainedView} view
 */
export function layersOf(units, clusters, { version, colorOf, showRows }) {
  const layers = {
    Clusters: {
      about: "Similar units form a cluster. Zoom in to read more.",
      names: clusterNames(
        units,
        clusters.filter((cluster) => cluster.units.length),
      ),
      cellOf: (unit) => ({ color: clusterColor(unit, version), text: unit.terms?.[0]?.term }),
    },
    Labels: version.labels.length > 0 && {
      about:
        "Each unit's commonest label. A smaller cell is more mixed, and a grey one has no row.",
      key: legend(version.labels, colorOf, (label) => showRows(format.label(label), { label })),
      cellOf: ({ label, share }) =>
        label == null
          ? {}
          : { color: colorOf(label), size: Math.sqrt(share), text: share > 0.7 && String(label) },
    },
    Borders: gradedLayer(
      units,
      (unit) => unit.u_matrix,
      "How far each unit is from its neighbours (the U-matrix). Bright ridges part the groups.",
    ),
    Rows: countLayer(
      units,
      (unit) => unit.hits,
      distinct(0),
      "A cell's area shows how many training rows landed there.",
    ),
    Target:
      "value" in units[0] &&
      gradedLayer(units, (unit) => unit.value, "The mean target of each unit's rows."),
  };
  return Object.fromEntries(Object.entries(layers).filter(([, layer]) => layer));
}
