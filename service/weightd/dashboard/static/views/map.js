// A map's layers and component planes, the chosen unit, and where a row lands.
import { all } from "../lib/api.js";
import { distinct, extent, graded, within } from "../lib/colors.js";
import { card, fill, h, note, outlet } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { answer, predict } from "../parts/answer.js";
import { choices, colorBar, growing, legend } from "../parts/figures.js";
import { lattice } from "../parts/lattice.js";
import { rowForm } from "../parts/row-form.js";
import { columnRanges, termsOf, unitDetails } from "../parts/unit.js";

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function gradedLayer(units, valueOf, about, reversed = false) {
  const range = extent(units.map(valueOf));
  const bend = (share) => (reversed ? 1 - share : share);
  const share = (unit) => bend(within(range, valueOf(unit)));
  return {
    about,
    key: colorBar(range, bend),
    cellOf: (unit) => ({ color: valueOf(unit) != null && graded(share(unit)) }),
  };
}

/** The layers that these units can fill, as `[name, layer]`. */
function layersOf(units, { version, colorOf }) {
  const most = extent(units.map((unit) => unit.hits))[1] || 1;
  const clusters = [...new Set(units.map((unit) => unit.cluster))].sort((a, b) => a - b);
  return Object.entries({
    "U-matrix": gradedLayer(
      units,
      (unit) => unit.u_matrix,
      "The mean distance to a unit's neighbours. Bright ridges part the groups.",
    ),
    Hits: {
      about: "A cell's area shows how many training rows the unit won.",
      cellOf: ({ hits }) => ({
        color: distinct(0),
        size: Math.sqrt(hits / most),
        text: hits > most / 6 && String(hits),
      }),
    },
    Labels: version.labels.length > 0 && {
      about:
        "Each unit's commonest label. A smaller cell is more mixed, and a grey one won no row.",
      key: legend(version.labels, colorOf),
      cellOf: ({ label, share }) =>
        label == null ? {} : { color: colorOf(label), size: Math.sqrt(share) },
    },
    Clusters: {
      about: "Units grouped by their weights.",
      key: legend(clusters, distinct),
      cellOf: (unit) => ({ color: distinct(unit.cluster), text: termsOf(unit)[0]?.term }),
    },
    Target:
      "value" in units[0] &&
      gradedLayer(units, (unit) => unit.value, "The mean target of each unit's rows."),
  }).filter(([, layer]) => layer);
}

export async function mapView(context) {
  const { path, version, colorOf } = context;
  const units = await all(`${path}/units`, "units", { terms: 8 });
  const [ranges, hexagonal] = [columnRanges(units), version.params.lattice === "hexagonal"];
  const [details, caption, switcher, output] = [outlet(), h("div.stack"), h("div"), outlet()];
  let [layer, chosen, winner] = [null, units.reduce((a, b) => (b.hits > a.hits ? b : a)), null];

  const canvas = lattice(units, hexagonal, 1600, {
    tabindex: 0,
    role: "application",
    "aria-label": "The map. Arrow keys choose a unit.",
    onclick: (event) => choose(canvas.unitAt(event)),
    onkeydown: (event) => {
      if (!MOVES[event.key]) return;
      event.preventDefault();
      const [down, right] = MOVES[event.key];
      choose(
        units.find(({ row, col }) => row === chosen.row + down && col === chosen.col + right) ??
          chosen,
      );
    },
  });

  function paint() {
    const marks = [
      { unit: chosen, color: "#fff" },
      { unit: winner, color: "#ff5470" },
    ];
    canvas.paint(
      layer.cellOf,
      marks.filter((mark) => mark.unit),
    );
  }

  function choose(unit) {
    chosen = unit;
    paint();
    details.show(() => [
      h("h2", {}, `Unit ${unit.unit}`),
      note(
        `Row ${unit.row}, column ${unit.col} · cluster ${unit.cluster} · ${format.count(unit.hits, "row")}`,
      ),
      unitDetails(unit, ranges, colorOf),
    ]);
  }

  function offer(layers) {
    fill(
      switcher,
      choices(
        "Layer",
        layers.map(([name]) => name),
        (place) => {
          layer = layers[place][1];
          fill(caption, layer.key, note(layer.about));
          paint();
        },
      ),
    );
  }

  const layers = layersOf(units, context);
  let latestRow;
  async function place(row) {
    latestRow = row;
    const result = row && (await predict(context, row, { activity: true }));
    if (row !== latestRow) return null;
    winner = units[result?.unit];
    const about =
      "The row's distance from each unit. Bright is near, and the winner is ringed in red.";
    const activity = result?.activity && [
      ["Activity", gradedLayer(units, ({ row, col }) => result.activity[row][col], about, true)],
    ];
    offer([...(activity || []), ...layers]);
    if (winner) choose(winner);
    return result && answer({ ...result, row: null, col: null, cluster: null }, colorOf);
  }

  function plane([name]) {
    const { cellOf, key } = gradedLayer(units, (unit) => unit.prototype[name]);
    const picture = lattice(units, hexagonal, 480, {
      role: "img",
      "aria-label": `Component plane of ${name}`,
    });
    return h("figure", {}, h("figcaption", {}, name), picture.paint(cellOf), key);
  }

  offer(layers);
  choose(chosen);
  const form = rowForm(context, (row) => output.show(() => place(row)));
  return [
    h(
      "div.beside",
      {},
      card(null, switcher, canvas, caption),
      h("div.stack", {}, card(null, details), card("Place a row", form, output)),
    ),
    ranges.size > 0 && card("Component planes", growing(h("div.planes"), [...ranges], 18, plane)),
  ];
}
