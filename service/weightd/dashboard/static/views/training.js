// Runs with their progress, and their curves overlaid.
import { useRef, useState } from "preact/hooks";
import { change, get, isOpen } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { badge, card, folded, h, note, problem, row, stack, swatch, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useLoad, useView } from "../lib/hooks.js";
import { METRICS } from "../lib/words.js";
import { LineChart } from "../parts/chart.js";
import { button, checkbox, loaded, outcome } from "../parts/controls.js";
import { provenance, table, tiles } from "../parts/figures.js";

// A map's `quantization_error` is its `error` under its own name.
const NOT_CURVES = [
  "id",
  "run",
  "step",
  "epoch",
  "update",
  "version",
  "trial",
  "components",
  "quantization_error",
];
const SHOWN_AT_FIRST = 4;
const MOST_POINTS = 600;
const colorOf = (run) => distinct((run.id - 1) % 10);
const nameOf = (run) =>
  run.version
    ? `Version ${run.version}`
    : isOpen(run)
      ? "New version"
      : `Attempt of ${format.time(run.created)}`;

/** For each metric, a line for each run, and a dashed one for its held-out rows. */
function linesByMetric(histories) {
  const lines = histories.flatMap(({ run, points }) => {
    // A search, or a run that was taken up again, counts its epochs more than once.
    const rising = points.every((point, i) => !i || point.epoch > points[i - 1].epoch);
    const x = points.map((point, i) => (rising ? point.epoch : i + 1));
    const fields = new Set(
      points.flatMap((point) =>
        Object.keys(point).filter((name) => typeof point[name] === "number"),
      ),
    );
    return [...fields.difference(new Set(NOT_CURVES))].map((field) => {
      const metric = field.replace(/^validation_/, "");
      const dashed = metric !== field;
      return {
        metric,
        name: `${nameOf(run)}${dashed ? " held out" : ""}`,
        color: colorOf(run),
        dashed,
        x,
        y: points.map((point) => point[field] ?? null),
      };
    });
  });
  return [...Map.groupBy(lines, (line) => line.metric)];
}

function Run({ run, differences, shown, setShown }) {
  const action = useAction();
  const facts = [run.data?.rows && format.count(run.data.rows, "row"), format.time(run.created)];
  const cancel = async () => void (await change("POST", `v1/runs/${run.id}/cancel`));
  return h(
    "li.run",
    {},
    h(
      "div.row.apart",
      {},
      checkbox([swatch(colorOf(run)), nameOf(run)], shown, setShown),
      badge(run.state, run.state),
    ),
    isOpen(run) &&
      row(
        h("progress", { max: 1, value: run.progress, "aria-label": "Progress" }),
        button(action, "Cancel", cancel),
      ),
    note(facts.filter(Boolean).join(" · ")),
    differences && note(differences),
    run.error && problem(run.error),
    warnings(run.warnings),
    outcome(action),
  );
}

export function TrainingView() {
  const { path, model, version, stamp } = useView();
  const [toggled, setToggled] = useState(new Map());
  const [logarithmic, setLogarithmic] = useState(false);
  const ended = useRef(new Map()).current;
  const isShown = (run, place) => toggled.get(run.id) ?? place < SHOWN_AT_FIRST;

  async function load(signal) {
    const listed = (await get("v1/runs", { model: model.name, limit: 200 }, signal)).runs;
    // Refits and repairs that leave no version behind are not the person's runs.
    const runs = listed.filter(
      (run) =>
        run.task === "train" || run.state === "failed" || (run.version && run.task === "repair"),
    );
    const historyOf = async (run) => {
      const reply =
        ended.get(run.id) ??
        (await get(`${path}/history`, { run: run.id, max_points: MOST_POINTS }, signal));
      if (!isOpen(run)) ended.set(run.id, reply);
      return { ...reply, run };
    };
    return { runs, histories: await Promise.all(runs.filter(isShown).map(historyOf)) };
  }

  function show({ runs, histories }) {
    if (!runs.length) {
      const next = h("a", { href: `#/models/${model.name}/label` }, "Label");
      return note(
        "It has not been trained on a file. Drop one under Data, or teach it under ",
        next,
        ".",
      );
    }
    const differences = format.differences(runs);
    const across = histories.some(({ points }) => points[0]?.components) ? "Components" : "Epoch";
    const item = (run, place) =>
      h(Run, {
        key: run.id,
        run,
        differences: differences[place],
        shown: isShown(run, place),
        setShown: (on) => setToggled(new Map(toggled).set(run.id, on)),
      });
    const chart = ([metric, lines]) => {
      const name = format.title(metric);
      return h(
        "section.card",
        { key: metric },
        h("h2", {}, name),
        METRICS[metric] && note(METRICS[metric]),
        h(LineChart, { name, lines, across, logarithmic }),
      );
    };
    return h(
      "div.beside.first",
      {},
      card(
        "Runs",
        h("ul.runs", {}, runs.map(item)),
        checkbox("Log scale", logarithmic, setLogarithmic),
      ),
      stack(
        h("div.grid.wide", {}, linesByMetric(histories).map(chart)),
        histories.some((it) => it.sampled) &&
          note("Long curves show a sample of their points, with the extremes."),
      ),
    );
  }

  const loading = useLoad(load, [], {
    again: [stamp, toggled],
    every: (data) => (data?.runs.some(isOpen) ? 400 : 3000),
  });
  const settings = Object.entries({ ...version?.input, ...version?.params }).filter(
    ([, value]) => value != null,
  );
  return [
    version && [tiles(version.metrics), provenance(version.metrics)],
    loaded(loading, show),
    version &&
      card(
        null,
        folded(
          "The live version's settings, with those that it chose",
          table(
            "Settings",
            ["Setting", "Value"],
            settings.map(([name, value]) => [format.title(name), format.setting(value)]),
          ),
        ),
      ),
  ];
}
