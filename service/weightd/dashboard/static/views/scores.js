// Score and loading plots, for kinds that project rows onto a few axes.
import { useMemo, useState } from "preact/hooks";
import { all, get, refused } from "../lib/api.js";
import { bulk, distinct, graded, labelColors, within } from "../lib/colors.js";
import { card, h, note, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useTrained } from "../lib/hooks.js";
import { LineChart } from "../parts/chart.js";
import { link, loaded, select } from "../parts/controls.js";
import { bars, colorBar, legend } from "../parts/figures.js";
import { Scatter } from "../parts/scatter.js";
import { unitDetails } from "../parts/unit.js";

const MOST_BARS = 15;
const axisName = (unit) =>
  `Component ${unit.unit + 1} (${format.percent(unit.variance_explained)})`;

/**
 * Rows take the colour of their stored label, or else of their first target.
 * @param {Json[]} results
 * @param {TrainedView} view
 */
function colouring(results, { version, colorOf, showRows }) {
  const answers = results.map((result) => result._answer).filter((it) => it != null);
  const [target] = version.columns.targets;
  if (target && !version.columns.label) {
    const range = bulk(answers);
    return {
      key: row(note(target), colorBar(range)),
      of: (answer) => graded(within(range, answer)),
    };
  }
  const labels = [...new Set([...version.labels, ...answers.flat()])];
  const of = version.labels.length
    ? colorOf
    : labels.length
      ? labelColors(labels)
      : () => distinct(0);
  return { key: legend(labels, of, (label) => showRows(format.label(label), { label })), of };
}

/** The columns with the largest values, and the curve over all of a wide table. */
function byColumn(name, values, columns) {
  const names = [...new Set([...columns, ...Object.keys(values)])];
  const largest = names
    .map((name) => ({ name, value: values[name] }))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const lines = [
    { name, color: distinct(0), x: [...names.keys()], y: names.map((it) => values[it]) },
  ];
  const wide = names.length > MOST_BARS;
  return card(
    name,
    wide && note(`The strongest of ${format.count(names.length, "column")}.`),
    bars(largest.slice(0, wide ? 8 : MOST_BARS)),
    wide && h(LineChart, { name, lines, across: "Column", names }),
  );
}

function Plots({ units, sample }) {
  const view = useTrained();
  const {
    version: { columns, metrics },
    showRows,
  } = view;
  const [places, setPlaces] = useState([0, 1].slice(0, units.length));
  const axes = places.map((place) => units[place]);
  const colours = useMemo(() => colouring(sample.results, view), [sample]);
  const pointsOf = (place) =>
    sample.results
      .filter((it) => it.scores)
      .map((it) => ({
        ...place(it),
        row: it._number,
        novel: it.novel,
        color: colours.of(it._answer),
        name: [
          `Row ${it._number}`,
          it._answer == null ? null : format.answer(it._answer),
          it.novel && "unusual",
        ]
          .filter(Boolean)
          .join(", "),
      }));
  // With one component, the rows are spread out by their number.
  const scores = useMemo(
    () => pointsOf((it) => ({ x: it.scores[places[0]], y: it.scores[places[1]] ?? it._number })),
    [sample, places],
  );
  const distances = useMemo(() => pointsOf((it) => ({ x: it.t2, y: it.q })), [sample]);
  const { t2_limit: t2, q_limit: q } = metrics;
  const loadings = useMemo(
    () =>
      axes[1]?.loadings &&
      Object.keys(axes[0].loadings).map((name) => ({
        name,
        x: axes[0].loadings[name],
        y: axes[1].loadings[name],
        color: distinct(0),
      })),
    [units, places],
  );
  const picker = (place, side) => {
    const options = units.map((unit) => [unit.unit, axisName(unit)]);
    return h(
      "label.row",
      {},
      ["Across", "Up"][side],
      select(options, place, (it) => setPlaces(places.with(side, it))),
    );
  };
  const some =
    sample.results.length < sample.total
      ? `A sample of ${sample.results.length.toLocaleString("en")} from ${format.count(sample.total, "row")}, with the most unusual ones.`
      : `All ${format.count(sample.total, "row")}.`;
  const shares = units.slice(0, 12).map(({ unit, variance_explained: value }) => ({
    name: `Component ${unit + 1}`,
    value,
    text: format.percent(value),
  }));
  return [
    row(places.map(picker)),
    h(
      "div.grid.wide",
      {},
      card(
        "The rows",
        scores.length > 0 && [
          h(Scatter, { name: "Scores", axes: [...axes.map(axisName), "Row"], points: scores }),
          colours.key,
        ],
        row(
          note(sample.obstacle ?? `${some} Unusual rows are ringed in red.`),
          sample.novel > 0 &&
            link(`Show ${format.count(sample.novel, "unusual row")}`, () =>
              showRows("Unusual rows", { novel: true }),
            ),
        ),
      ),
      t2 != null &&
        scores.length > 0 &&
        card(
          "How unusual each row is",
          h(Scatter, {
            name: "T² and Q",
            axes: ["T²: far along the components", "Q: off the components"],
            points: distances,
            guides: [
              [
                [0, q],
                [t2, q],
                [t2, 0],
              ],
            ],
          }),
          note("Ordinary rows lie inside the lines. Drag to zoom in on them."),
        ),
      loadings?.length <= MOST_BARS
        ? card(
            "The columns",
            h(Scatter, {
              name: "Loadings",
              axes: axes.map(axisName),
              points: loadings,
              arrows: true,
            }),
          )
        : axes.map((unit) =>
            unit.loadings
              ? byColumn(axisName(unit), unit.loadings, columns.numbers)
              : card(axisName(unit), unitDetails(unit)),
          ),
      units.at(-1).vip &&
        byColumn("Importance for the prediction (VIP)", units.at(-1).vip, columns.numbers),
      card("How much each component keeps", bars(shares, 1)),
    ),
  ];
}

export function ScoresView() {
  const { path, version, stamp } = useTrained();
  const load = (signal) =>
    Promise.all([
      all(`${path}/units`, "units", { terms: 4 }, signal),
      get(`${path}/results`, {}, signal).catch((error) => {
        if (!refused(error, 403)) throw error;
        return { results: [], total: 0, obstacle: "This key may not read stored rows." };
      }),
    ]);
  return loaded(useLoad(load, [version.version], { again: [stamp] }), ([units, sample]) =>
    h(Plots, { units, sample }),
  );
}
