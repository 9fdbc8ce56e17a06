// Score and loading plots, for kinds that project rows onto a few axes.
import { all, post, storedRows } from "../lib/api.js";
import { distinct, extent, graded, within } from "../lib/colors.js";
import { card, fill, h, note, select } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { lineChart } from "../parts/chart.js";
import { bars, colorBar, legend } from "../parts/figures.js";
import { scatter } from "../parts/scatter.js";
import { unitDetails } from "../parts/unit.js";

const MOST_ARROWS = 20;

/** Rows take their label's colour, or else their first target's, or else show which are novel. */
function colouring(rows, results, { version: { columns, labels }, colorOf }) {
  const [target] = columns.targets;
  const labelOf = (i) => rows[i][columns.label];
  const known = [...new Set([...labels, ...rows.map((_, i) => labelOf(i) ?? [])].flat())];
  if (known.length) {
    const color = labels.length ? colorOf : (label) => distinct(known.indexOf(label));
    return { key: legend(known, color), of: (i) => [color(labelOf(i)), format.label(labelOf(i))] };
  }
  if (target) {
    const range = extent(rows.map((row) => row[target]));
    const of = (i) => [
      graded(within(range, rows[i][target])),
      `${target} ${format.number(rows[i][target])}`,
    ];
    return { key: h("div.row", {}, note(target), colorBar(range)), of };
  }
  const color = (name) => distinct(name === "novel" ? 3 : 0);
  const names = results.map((result) => (result.novel ? "novel" : "ordinary"));
  return { key: legend(["ordinary", "novel"], color), of: (i) => [color(names[i]), names[i]] };
}

const axisName = (unit) =>
  `Component ${unit.unit + 1} (${format.percent(unit.variance_explained)})`;

/** Arrows for a few columns, curves for many, as a spectrum has, and bars for terms. */
function loadings(axes, { version, signal }) {
  const names = [...new Set([...version.columns.numbers, ...Object.keys(axes[0].loadings ?? {})])];
  const of = (unit) => names.map((name) => unit.loadings[name]);
  if (!axes[0].loadings)
    return axes.map((unit) => [h("h3", {}, axisName(unit)), unitDetails(unit)]);
  if (names.length > MOST_ARROWS) {
    const lines = axes.map((unit) => ({
      name: axisName(unit),
      color: distinct(unit.unit),
      x: [...names.keys()],
      y: of(unit),
    }));
    return lineChart("Loadings", "Column", signal, {
      height: 380,
      tick: (place) => names[place] ?? "",
      space: 130,
    }).show(lines);
  }
  const [x, y] = axes.map(of);
  if (!y) return bars(names.map((name, i) => ({ name, value: x[i] })));
  const arrows = names.map((name, i) => ({ name, x: x[i], y: y[i], color: distinct(0) }));
  return scatter("Loadings", axes.map(axisName), arrows, signal, true);
}

export async function scoresView(context) {
  const { path, version, signal } = context;
  const [rows, units] = await Promise.all([
    storedRows(path, 2000),
    all(`${path}/units`, "units", { terms: 4 }),
  ]);
  const { results } = rows.length ? await post(`${path}/predict`, { rows }) : { results: [] };
  const colours = colouring(rows, results, context);
  const plots = h("div.grid.wide");
  const options = units.map((unit) => [unit.unit, axisName(unit)]);
  const pickers = ["Across", "Up"]
    .slice(0, units.length)
    .map((name, place) => [name, select(options, place, { onchange: draw })]);

  function draw() {
    const axes = pickers.map(([, picker]) => units[picker.value]);
    // With one component, the rows are spread out by their order.
    const names = [...axes.map(axisName), "Row"];
    const points = results.flatMap(({ scores }, i) => {
      if (!scores) return [];
      const [color, about] = colours.of(i);
      const [x, y = i + 1] = axes.map((unit) => scores[unit.unit]);
      return {
        x,
        y,
        color,
        name: [rows[i][version.columns.id], about].filter((part) => part != null).join(": "),
      };
    });
    const scores = points.length
      ? [scatter("Scores", names, points, signal), colours.key]
      : note("The model has no stored rows to plot.");
    fill(plots, card("Scores", scores), card("Loadings", loadings(axes, context)));
  }

  draw();
  const shares = units.map(({ unit, variance_explained: value }) => ({
    name: `Component ${unit + 1}`,
    value,
    text: format.percent(value),
  }));
  return [
    h(
      "div.row",
      {},
      pickers.map(([name, picker]) => h("label.row", {}, name, picker)),
    ),
    plots,
    card("Variance explained", bars(shares.slice(0, 12), 1)),
  ];
}
