// Choosing a threshold on its curve, and saving it with the model.
import { useState } from "preact/hooks";
import { change, get } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { card, folded, h, note, row, success } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useStateOf, useView } from "../lib/hooks.js";
import { LineChart } from "./chart.js";
import { button, input, outcome, select } from "./controls.js";
import { table } from "./figures.js";

const share = format.percent;

/**
 * For all answers, or else for one label: each threshold with two shares, and what they mean.
 * @param {Json} metrics
 */
function curveOf({ coverage, per_label: perLabel }, label) {
  if (label === undefined) {
    return {
      names: ["Answered", "Right"],
      steps: coverage.map((it) => [it.min_probability, it.coverage, it.accuracy]),
      say: ([least, answered, right]) =>
        `If it answers only when it is ${share(least)} sure, ${share(answered)} of the rows get an answer, and ${share(right)} of those are right.`,
    };
  }
  return {
    names: ["Found", "Right"],
    steps: perLabel
      .find((it) => it.label === label)
      .curve.map((it) => [it.threshold, it.recall, it.precision]),
    say: ([least, found, right]) =>
      `If it answers ${label} from ${share(least)} on, it finds ${share(found)} of that label's rows, and ${share(right)} of those answers are right.`,
  };
}

/** @param {{metrics: Json}} props */
export function Threshold({ metrics }) {
  const { path, model, refresh } = useView();
  const action = useAction();
  const [wanted, setLabel] = useState(/** @type {Label | undefined} */ (undefined));
  const labels = metrics.per_label.filter((it) => it.curve?.length).map((it) => it.label);
  const label = labels.find((it) => it === wanted);
  const { names, steps, say } = curveOf(metrics, label);
  const saved =
    label === undefined
      ? model.defaults.min_probability
      : new Map(Object.entries(model.defaults.thresholds ?? {})).get(String(label));
  const x = steps.map(([least]) => least);
  const gaps = x.map((least) => Math.abs(least - (saved ?? 0.5)));
  const [place, setPlace] = useStateOf(gaps.indexOf(Math.min(...gaps)), [label]);

  async function save(least) {
    let defaults = /** @type {Json} */ ({ min_probability: least });
    if (label !== undefined) {
      // Thresholds are replaced as a whole, so those of other labels must be the latest.
      const others = Object.entries((await get(path)).defaults.thresholds ?? {}).filter(
        ([name]) => name !== String(label),
      );
      defaults = {
        thresholds: Object.fromEntries(least === null ? others : [...others, [label, least]]),
      };
    }
    await change("PATCH", path, { body: { defaults } });
    await refresh();
    return success(
      least === null
        ? "The threshold is removed."
        : "Saved. It applies to every answer from now on.",
    );
  }

  const lines = names.map((name, at) => ({
    name,
    color: distinct(at),
    x,
    y: steps.map((step) => step[at + 1]),
  }));
  const range = {
    type: "range",
    min: 0,
    max: x.length - 1,
    "aria-label": "Threshold",
    "aria-valuetext": share(x[place]),
  };
  return card(
    "Choose a threshold",
    row(
      select(
        [[undefined, "For all answers"], ...labels.map((it) => [it, `For ${it}`])],
        label,
        setLabel,
        { "aria-label": "Threshold for" },
      ),
      note(saved == null ? "None is saved." : `${share(saved)} is saved.`),
    ),
    h(LineChart, {
      name: "Threshold curve",
      lines,
      across: "Threshold",
      scale: "share",
      shares: true,
      mark: x[place],
      onPick: (least) => setPlace(x.indexOf(least)),
    }),
    input(place, (text) => setPlace(Number(text)), range),
    h("p", { role: "status" }, say(steps[place])),
    row(
      button(action, "Save this threshold", () => save(x[place]), "primary"),
      saved != null && button(action, "Remove", () => save(null)),
    ),
    outcome(action),
    folded(
      "As a table",
      h(
        "div.tall",
        {},
        table(
          "Thresholds",
          ["Threshold", ...names],
          steps.map((step) => step.map(share)),
        ),
      ),
    ),
  );
}
