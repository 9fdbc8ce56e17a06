// Metrics, the confusion matrix and the worst mistakes, on a file or on stored rows.
import { post, storedRows } from "../lib/api.js";
import { tint } from "../lib/colors.js";
import { card, h, note, outlet } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { dropzone } from "../parts/dropzone.js";
import { choices, table, tiles } from "../parts/figures.js";

const MOST_LABELS = 30;
const MEASURED = {
  test: "of the test set",
  held_out: "held out from learning",
  cross_validation: "held out from learning in turn",
  taught: "that were taught, and held out from learning",
};
const sum = (counts) => counts.reduce((a, b) => a + b, 0);

function confusionCard({ labels, matrix }) {
  const totals = matrix.map(sum);
  const missed = (place) =>
    totals[place] + sum(matrix.map((row) => row[place])) - 2 * matrix[place][place];
  const misses = labels.map((_, place) => missed(place));
  const shown = [...labels.keys()]
    .sort((a, b) => misses[b] - misses[a])
    .slice(0, MOST_LABELS)
    .sort((a, b) => a - b);
  const name = (place) => format.label(labels[place]);
  const cell = (truth, given) => {
    const count = matrix[truth][given];
    const background = tint(
      truth === given ? "--accent" : "--against",
      count && 0.1 + 0.55 * Math.sqrt(count / totals[truth]),
    );
    return h(
      "td",
      { style: { background }, title: `${name(truth)} answered as ${name(given)}: ${count}` },
      count ? String(count) : "·",
    );
  };
  const upright = shown.length > 8 || shown.some((place) => name(place).length > 8);
  const heading = (scope) => (place) =>
    h("th", { scope, title: name(place) }, h("bdi", {}, name(place)));
  return card(
    "Confusion matrix",
    note(
      "Rows are the true labels, columns the answers.",
      labels.length > MOST_LABELS &&
        ` These are the ${MOST_LABELS} most confused of ${labels.length}.`,
    ),
    h(
      "div.scroll",
      {},
      h(
        `table.confusion.${shown.length > 8 ? "dense" : "roomy"}.${upright ? "upright" : "level"}`,
        {},
        h("tr", {}, h("td"), shown.map(heading("col"))),
        shown.map((truth) =>
          h(
            "tr",
            {},
            heading("row")(truth),
            shown.map((given) => cell(truth, given)),
          ),
        ),
      ),
    ),
  );
}

/** A table of any list of flat objects. */
function listCard(title, entries) {
  if (!Array.isArray(entries) || !entries.length) return null;
  const names = Object.keys(entries[0]).filter((name) => name !== "curve");
  const isAmount = (name, value) =>
    typeof value === "number" && !["label", "predicted", "id"].includes(name);
  const cell = (name, value) =>
    isAmount(name, value) ? format.metric(name, value) : h("bdi", {}, format.label(value));
  return card(
    title,
    h(
      "div.tall",
      {},
      table(
        names.map(format.title),
        entries.map((entry) => names.map((name) => cell(name, entry[name]))),
      ),
    ),
  );
}

function report(about, { version, updates, ...metrics }) {
  const many = metrics.confusion?.labels.length > 10;
  return [
    about,
    tiles(metrics),
    h(
      many ? "div.stack" : "div.grid.wide",
      {},
      metrics.confusion && confusionCard(metrics.confusion),
      listCard("Each label", metrics.per_label),
      listCard("Each target", metrics.per_target),
    ),
    listCard("The worst mistakes", metrics.mistakes),
  ];
}

export function evaluateView({ path, version: { metrics } }) {
  const output = outlet();
  const { accuracy, macro_f1, calibration_error, confusion } = metrics;
  const heldOut = () =>
    report(
      note(
        `Measured in training, on ${format.count(metrics.measured_rows ?? metrics.validation_rows, "row")} ${MEASURED[metrics.measured_on]}.`,
      ),
      { accuracy, macro_f1, calibration_error, confusion },
    );
  const stored = async () => {
    const rows = await storedRows(path, 2000);
    const about = h(
      "p.warning",
      {},
      "Measured on stored rows, which the model has learned from. Drop a file of new rows for a fair measure.",
    );
    return rows.length > 0 && report(about, await post(`${path}/evaluate`, { rows }));
  };
  const sources = [
    ...(confusion && MEASURED[metrics.measured_on] ? [["Held-out rows", heldOut]] : []),
    ["Stored rows", stored],
  ];
  const switcher = choices(
    "Rows",
    sources.map(([name]) => name),
    (place) => place >= 0 && output.show(sources[place][1]),
  );
  const onfile = (file) => {
    switcher.choose(-1);
    output.show(async () =>
      report(note(`Measured on ${file.name}.`), await post(`${path}/evaluate`, file)),
    );
  };
  return [dropzone("Drop a file to evaluate on", onfile), switcher, output];
}
