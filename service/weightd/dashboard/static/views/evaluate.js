// How good the live version is: on rows that it has not learned, or on a file.
import { useMemo, useState } from "preact/hooks";
import { analysis, query } from "../lib/api.js";
import { distinct, extent } from "../lib/colors.js";
import { card, h, note, row, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useTrained } from "../lib/hooks.js";
import { confusionCard } from "../parts/confusion.js";
import { link, loaded } from "../parts/controls.js";
import { Dropzone } from "../parts/dropzone.js";
import { provenance, SortedTable, table, tiles } from "../parts/figures.js";
import { Rows } from "../parts/rows.js";
import { Scatter } from "../parts/scatter.js";
import { Threshold } from "../parts/threshold.js";

const MISTAKES = {
  row: "Row of the file",
  predicted: "The model's answer",
  column: "Target",
  target: "True value",
};

function TargetPlot({ metrics, place }) {
  const name = useTrained().version.columns.targets[place];
  const points = useMemo(
    () =>
      metrics.points.flatMap(({ _number: row, _guess: guess, targets }) => {
        const [x, y] = [targets[place], guess?.[name] ?? guess];
        return y == null
          ? []
          : {
              x,
              y,
              row,
              color: distinct(0),
              name: `Row ${row}: ${format.number(x)}, predicted ${format.number(y)}`,
            };
      }),
    [metrics],
  );
  const guides = [extent(points.map((point) => point.x)).map((end) => [end, end])];
  return card(
    `Predicted against true ${name}`,
    h(Scatter, { name: `Predicted ${name}`, axes: ["True", "Predicted"], points, guides }),
    points.length < metrics.rows &&
      note(`A sample of ${format.count(points.length, "row")}, with the worst ones.`),
  );
}

function fileMistakes(mistakes) {
  const names = Object.keys(mistakes[0]);
  const cell = (name, value) =>
    h("bdi.long.cut", {}, name === "probability" ? format.percent(value) : format.answer(value));
  const headings = names.map((name) => MISTAKES[name] ?? format.title(name));
  return card(
    "The worst mistakes",
    table(
      "Mistakes",
      headings,
      mistakes.map((it) => names.map((name) => cell(name, it[name]))),
    ),
  );
}

/** `source` leads to the measured rows. Those of a file have none. */
function Report({ metrics, source }) {
  const { kind, version, showRows } = useTrained();
  const openCell = (label, guess) =>
    showRows(`${label} answered as ${guess}`, { ...source, token: metrics.token, label, guess });
  const labelCell = (label) => {
    const name = h("bdi.excerpt.narrow", { title: label }, format.label(label));
    return source ? link(name, () => showRows(format.label(label), { ...source, label })) : name;
  };
  const sorted = (name, entries, fields, first) => h(SortedTable, { name, entries, fields, first });
  return [
    warnings(metrics.warnings),
    tiles(metrics),
    h(
      "div.grid.wide",
      {},
      metrics.coverage && "min_probability" in kind.options.properties && h(Threshold, { metrics }),
      metrics.per_label &&
        card(
          "Each label",
          note(
            "Precision: how many of its answers are right. Recall: how many of its rows are found. F1 joins the two.",
          ),
          sorted(
            "Each label",
            metrics.per_label,
            ["label", "support", "precision", "recall", "f1"],
            labelCell,
          ),
        ),
      metrics.per_target &&
        card(
          "Each target",
          sorted("Each target", metrics.per_target, ["target", "rmse", "mae", "r2"], String),
        ),
      metrics.points &&
        version.columns.targets.slice(0, 6).map((_, place) => h(TargetPlot, { metrics, place })),
    ),
    metrics.confusion && confusionCard(metrics.confusion, source && openCell),
    source
      ? card(
          "Mistakes, the worst first",
          h(Rows, { filter: { ...source, token: metrics.token, mistakes: true } }),
        )
      : metrics.mistakes?.length > 0 && fileMistakes(metrics.mistakes),
  ];
}

export function EvaluateView() {
  const { path, version, stamp } = useTrained();
  const [file, setFile] = useState(/** @type {File | null} */ (null));
  const answers = version.labels.length > 0 || version.columns.targets.length > 0;
  const measure = async (signal) =>
    file
      ? query(`${path}/evaluate`, { body: file, signal })
      : answers
        ? analysis(`${path}/validation`, {}, signal)
        : null;
  const loading = useLoad(measure, [file], { again: [stamp] });
  const show = (metrics) =>
    metrics && [
      file
        ? note(`Measured on ${file.name} (${format.count(metrics.rows, "row")}).`)
        : provenance(metrics),
      h(Report, {
        metrics,
        source: !file && (metrics.measured_on === "test" ? { source: "test" } : {}),
      }),
    ];
  return [
    !loading.data && !file && [provenance(version.metrics), tiles(version.metrics)],
    file && row(link("Back to the model's own rows", () => setFile(null))),
    loaded(
      loading,
      show,
      file ? "Measuring…" : "These are the figures of its training. Measuring on all rows…",
    ),
    h(Dropzone, { invitation: "Drop a file of new rows to measure on", onFile: setFile }),
  ];
}
