// Runs with their progress, and their curves overlaid.
import { get, isOpen, newest, poll, post } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import {
  action,
  badge,
  card,
  checkbox,
  fill,
  h,
  note,
  outlet,
  problem,
  swatch,
  warnings,
} from "../lib/dom.js";
import * as format from "../lib/format.js";
import { lineChart } from "../parts/chart.js";
import { tiles } from "../parts/figures.js";

const NOT_CURVES = ["id", "run", "step", "epoch", "update", "version", "trial", "components"];
const SHOWN_AT_FIRST = 4;
const MOST_POINTS = 600;
const colorOf = (run) => distinct((run.id - 1) % 10);

function line(points, field, across, style) {
  // A search, or a run that was taken up again, counts its epochs more than once.
  const rising = points.every((point, i) => !i || point[across] > points[i - 1][across]);
  const x = points.map((point, i) => (rising ? point[across] : i + 1));
  return { ...style, x, y: points.map((point) => point[field] ?? null) };
}

/** For each metric, a line for each run, and a dashed one for its held-out rows. */
function linesByMetric(runs, histories) {
  const metrics = new Map();
  for (const run of runs) {
    const { points } = histories.get(run.id);
    const fields = new Set(
      points.flatMap((point) =>
        Object.keys(point).filter((name) => typeof point[name] === "number"),
      ),
    );
    for (const field of [...fields].filter((name) => !NOT_CURVES.includes(name))) {
      if (field === "quantization_error") continue; // It is the map's `error` under its own name.
      const metric = field.replace(/^validation_/, "");
      const style = {
        name: `Run ${run.id}${metric === field ? "" : " held out"}`,
        color: colorOf(run),
        dashed: metric !== field,
      };
      metrics.set(metric, [...(metrics.get(metric) ?? []), line(points, field, "epoch", style)]);
    }
  }
  return metrics;
}

/** Rows are changed in place, so that focus and clicks survive the polling. */
function runRow(run, shown, ontoggle) {
  const [state, outcome, settings, status] = [h("span"), h("div.stack"), h("code"), outlet()];
  const bar = h("progress", { max: 1, "aria-label": `Progress of run ${run.id}` });
  const cancel = action(
    "Cancel",
    status,
    async () => void (await post(`v1/runs/${run.id}/cancel`)),
  );
  const progress = h("div.row", {}, bar, cancel);
  const name = checkbox([swatch(colorOf(run)), `Run ${run.id}`], {
    checked: shown,
    onchange: ontoggle,
  });
  const row = h(
    "li.run",
    {},
    h("div.row.apart", {}, name, state),
    settings,
    progress,
    outcome,
    status,
  );
  row.isShown = () => name.control.checked;
  row.update = (latest, differences) => {
    [settings.textContent, bar.value, progress.hidden] = [
      differences,
      latest.progress,
      !isOpen(latest),
    ];
    if (row.dataset.state === latest.state) return;
    row.dataset.state = latest.state;
    fill(state, badge(latest.state, latest.state));
    const facts = [
      latest.version && `Version ${latest.version}`,
      latest.data?.rows && format.count(latest.data.rows, "row"),
      format.time(latest.created),
    ];
    fill(
      outcome,
      note(facts.filter(Boolean).join(" · ")),
      latest.error && problem(latest.error),
      warnings(latest.warnings),
    );
  };
  return row;
}

async function lessonsCard({ path, signal }) {
  const { points } = await get(`${path}/history`, { source: "update", max_points: MOST_POINTS });
  if (!points.length) return null;
  const lessons = line(points, "error", "step", { name: "Error", color: distinct(2) });
  return card("Error before each lesson", lineChart("Lessons", "Lesson", signal).show([lessons]));
}

export async function trainingView(context) {
  const { path, model, version, signal, reload } = context;
  const [rows, histories, charts] = [new Map(), new Map(), new Map()];
  const [list, grid, status] = [h("ul.runs"), h("div.grid.wide"), outlet()];
  const logarithmic = checkbox("Log scale", { onchange: () => status.show(drawCurves) });
  let runs = [];

  async function drawCurves() {
    const shown = runs.filter((run) => rows.get(run.id).isShown());
    await Promise.all(
      shown
        .filter((run) => !histories.get(run.id)?.complete)
        .map(async (run) => {
          const { points } = await get(`${path}/history`, { run: run.id, max_points: MOST_POINTS });
          histories.set(run.id, { points, complete: !isOpen(run) });
        }),
    );
    const metrics = linesByMetric(shown, histories);
    const across = shown.some((run) => histories.get(run.id).points[0]?.components)
      ? "Components"
      : "Epoch";
    for (const [metric, lines] of metrics) {
      if (!charts.has(metric)) {
        charts.set(metric, lineChart(format.title(metric), across, signal));
        grid.append(card(format.title(metric), charts.get(metric)));
      }
      charts.get(metric).show(lines, logarithmic.control.checked);
    }
    for (const [metric, chart] of charts) chart.parentNode.hidden = !metrics.has(metric);
  }

  async function refresh() {
    runs = await newest(`${path}/runs`, "runs");
    const differences = format.differences(runs);
    for (const [place, run] of [...runs.entries()].reverse()) {
      if (!rows.has(run.id)) {
        rows.set(
          run.id,
          runRow(run, place < SHOWN_AT_FIRST, () => status.show(drawCurves)),
        );
        list.prepend(rows.get(run.id));
      }
      rows.get(run.id).update(run, differences[place]);
    }
    await drawCurves();
  }

  await refresh();
  const lessons = await lessonsCard(context);
  if (!runs.length && !lessons) {
    const start = h("a.button.primary", { href: `#/models/${model.name}/data` }, "Add data");
    return h(
      "section.card.welcome",
      {},
      h("h2", {}, "No runs yet"),
      note("Drop a file on the model to train it."),
      start,
    );
  }
  poll(signal, 300, async () => {
    await status.show(async () => {
      await refresh();
      if ((await get(path)).active_version !== model.active_version && !signal.aborted) reload();
    });
    return runs.some(isOpen) ? 400 : 3000;
  });
  return [
    version && tiles(version.metrics),
    status,
    h("div.beside.first", {}, card("Runs", list, logarithmic), h("div.stack", {}, grid, lessons)),
  ];
}
