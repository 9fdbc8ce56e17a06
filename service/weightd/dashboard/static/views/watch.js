// Traffic over time, beside the errors of lessons.
import { useState } from "preact/hooks";
import { change, get } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { ask } from "../lib/dialog.js";
import { card, h, note, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useLoad, useTrained } from "../lib/hooks.js";
import { LineChart } from "../parts/chart.js";
import { button, choices, loaded, outcome } from "../parts/controls.js";
import { shareBars } from "../parts/figures.js";

const HOURS = { "Last hour": 1, "Last day": 24, "Last week": 168, "Last 30 days": 720 };
const MOST_POINTS = 300;
const CAPTURED_ROWS = 5000;
const ALARMING_DRIFT = 0.05;
const CHARTS = [
  ["Rows a minute", "How many rows it was asked about.", (it) => (60 * it.rows) / it.seconds],
  ["Confidence", "The mean probability of its answers.", (it) => it.mean_probability],
  [
    "Without an answer",
    "The share that it was too unsure of, or knew nothing about.",
    (it) => it.unanswered_share,
  ],
  [
    "Unusual rows",
    "The share that is unlike the training rows. A few percent are normal.",
    (it) => it.novel_share,
  ],
  [
    "Drift",
    "The least share of rows that is of a new sort. It is 0 while chance explains them.",
    (it) => it.drift,
  ],
];

/** A line for each version. @param {Json[]} points */
function linesOf(points, measure) {
  return [...Map.groupBy(points, (point) => point.version)].map(([version, own]) => {
    const byTime = new Map(own.map((point) => [Date.parse(point.time) / 1000, measure(point)]));
    return {
      name: `Version ${version}`,
      color: distinct((version - 1) % 10),
      x: [...byTime.keys()],
      y: [...byTime.values()],
    };
  });
}

function labelShares(points) {
  const [counts, rows] = [new Map(), points.reduce((sum, point) => sum + point.rows, 0)];
  for (const point of points) {
    for (const [label, share] of Object.entries(point.label_shares)) {
      counts.set(label, (counts.get(label) ?? 0) + (share * point.rows) / rows);
    }
  }
  return [...counts]
    .map(([label, share]) => ({ label, share }))
    .sort((a, b) => b.share - a.share)
    .slice(0, 10);
}

function Capture() {
  const { path, model, refresh, showRows } = useTrained();
  const action = useAction();
  async function set(capture) {
    const about = note(
      `What your users send is then stored: the newest ${format.count(CAPTURED_ROWS, "row")} that were unusual or hard, and a few at random.`,
    );
    if (capture && !(await ask("Keep hard inputs?", about, "Keep them"))) return;
    await change("PATCH", path, { body: { capture } });
    await refresh();
  }
  return card(
    "Inputs",
    note(
      model.capture
        ? `Up to ${format.count(model.capture.max_rows, "hard input")} are kept, to be labelled.`
        : "Only counts are kept. Keep hard inputs to label them and to find new topics.",
    ),
    row(
      model.capture
        ? button(action, "Stop keeping inputs", () => set(null))
        : button(action, "Keep hard inputs", () => set({ max_rows: CAPTURED_ROWS })),
      model.capture &&
        button(action, "Show waiting rows", async () =>
          showRows("Rows that wait for a label", { source: "pool" }),
        ),
    ),
    outcome(action),
  );
}

export function WatchView() {
  const { path, colorOf } = useTrained();
  const [span, setSpan] = useState("Last hour");
  function load(signal) {
    const options = { from: Date.now() - 3.6e6 * HOURS[span], max_points: MOST_POINTS };
    return Promise.all(
      ["traffic", "update"].map((source) => get(`${path}/history`, { ...options, source }, signal)),
    );
  }
  const chart = (name, about, points, measure, shares) => {
    const [lines, now] = [linesOf(points, measure), Date.now() / 1000];
    const filled = lines.some((line) => line.y.some((value) => value != null));
    return (
      filled &&
      card(
        name,
        note(about),
        h(LineChart, {
          name,
          lines,
          across: "Time",
          scale: "time",
          shares,
          span: [now - 3600 * HOURS[span], now],
        }),
      )
    );
  };
  /** @param {Json[]} histories */
  function show([{ points }, lessons]) {
    const labels = labelShares(points);
    const errors = `The error on each lesson, before it was learned.${lessons.sampled ? ` A sample of ${format.count(lessons.total, "lesson")}.` : ""}`;
    return [
      !points.length &&
        note("It has answered nothing in this time. Trials on these pages do not count."),
      points.at(-1)?.drift > ALARMING_DRIFT &&
        h(
          "p.warning",
          {},
          "The latest rows differ from those that it learned. Look for new topics under Label.",
        ),
      h(
        "div.grid.wide",
        {},
        CHARTS.map(([name, about, measure], place) =>
          chart(name, about, points, measure, place > 0),
        ),
        labels.length > 0 && card("The commonest answers", shareBars(labels, "share", colorOf)),
        chart("Errors of lessons", errors, lessons.points, (it) => it.error, false),
        h(Capture),
      ),
    ];
  }
  return [
    choices("Time", Object.keys(HOURS), span, setSpan),
    loaded(useLoad(load, [span], { every: () => 10000 }), show),
  ];
}
