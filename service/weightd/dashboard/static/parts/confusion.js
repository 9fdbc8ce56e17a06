// The confusion matrix.
import { tint } from "../lib/colors.js";
import { card, h, note, scrolling } from "../lib/dom.js";
import * as format from "../lib/format.js";

const MOST_LABELS = 20;
const sum = (counts) => counts.reduce((a, b) => a + b, 0);

/** `open` shows the rows of a true label and an answer, if they are stored. */
export function confusionCard({ labels, matrix }, open) {
  const totals = matrix.map(sum);
  const misses = labels.map(
    (_, at) => totals[at] + sum(matrix.map((row) => row[at])) - 2 * matrix[at][at],
  );
  const shown = [...labels.keys()]
    .sort((a, b) => misses[b] - misses[a])
    .slice(0, MOST_LABELS)
    .sort((a, b) => a - b);
  const name = (place) => format.label(labels[place]);
  const cell = (truth, given) => {
    const count = matrix[truth][given];
    const background = tint(
      truth === given ? "--accent" : "--against",
      count && 0.1 + 0.4 * Math.sqrt(count / totals[truth]),
    );
    const title = `${name(truth)} answered as ${name(given)}: ${count}`;
    const onClick = () => open(labels[truth], labels[given]);
    const content =
      open && count
        ? h("button", { type: "button", "aria-label": title, onClick }, count)
        : count || "·";
    return h("td", { style: { background }, title }, content);
  };
  const upright = shown.length > 8 || shown.some((place) => name(place).length > 8);
  const heading = (scope) => (place) =>
    h("th", { scope, title: name(place) }, h("bdi", {}, name(place)));
  const lines = shown.map((truth) =>
    h(
      "tr",
      {},
      heading("row")(truth),
      shown.map((given) => cell(truth, given)),
    ),
  );
  return card(
    "Which labels are confused",
    note(
      "Rows are the true labels, columns the answers.",
      labels.length > MOST_LABELS &&
        ` These are the ${MOST_LABELS} most confused of ${labels.length}.`,
    ),
    scrolling(
      "Confusion matrix",
      h(
        `table.confusion.${shown.length > 8 ? "dense" : "roomy"}.${upright ? "upright" : "level"}`,
        {},
        h("tbody", {}, h("tr", {}, h("td"), shown.map(heading("col"))), lines),
      ),
    ),
  );
}
