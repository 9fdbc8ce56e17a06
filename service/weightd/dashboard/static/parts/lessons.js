// Teaching rows, and taking that back.
import { change, finished, refused } from "../lib/api.js";
import { h, problem, row, success, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useDraft, useView } from "../lib/hooks.js";
import { button, outcome } from "./controls.js";

/** What the page can teach the model: "label", "labels", "target", or null. @param {View} view */
export function answerType({ kind, version }, chosen = "label") {
  if (!kind.calls.includes("learn")) return null;
  if (!version) return chosen;
  if (version.columns.targets.length) return "target";
  return version.columns.multi_label ? "labels" : version.labels.length ? "label" : null;
}

/** Each step is remembered with what takes it back, also across tabs. */
export function useLessons() {
  const view = useView();
  const { path, version, refresh } = view;
  const action = useAction();
  const [allSteps, setSteps] = useDraft("steps", /** @type {Json[]} */ ([]));
  const [chosenType, setType] = useDraft("answer type", "label");
  // A new version has trained on the earlier lessons, so they can no longer be undone.
  const steps = allSteps.filter((step) => !step.version || step.version === version?.version);
  const type = answerType(view, chosenType);

  /** A step has what was `said`, its `rows`, and its `undo`. */
  async function record(step) {
    setSteps([...steps.filter((it) => !it.unsettled || it.unsettled !== step.lesson), step]);
    await refresh();
  }

  /** @param {Json} reply */
  async function takeBack({ version, updates: update }) {
    await finished(await change("POST", `${path}/undo`, { options: { version, update } }));
  }

  /** An `answer` is a label, a list of them, or an object of targets. */
  async function teach(rows, answer) {
    const cells = type === "target" ? answer : { [version?.columns.label ?? String(type)]: answer };
    const body = { rows: rows.map((row) => ({ ...row, ...cells })) };
    const said = `${rows.length > 1 ? format.count(rows.length, "row") : "a row"} as ${format.answer(answer)}`;
    const step = { said: `labelling ${said}`, rows, lesson: JSON.stringify(body) };
    const reply = await change("POST", `${path}/learn`, { body }).catch((error) => {
      // A lesson without a reply may have been learned, so it is the next to be undone.
      const unsettled = {
        ...step,
        unsettled: step.lesson,
        undo: () => error.repeat().then(takeBack),
      };
      if (error.repeat && steps.at(-1)?.unsettled !== step.lesson) setSteps([...steps, unsettled]);
      throw error;
    });
    await record({ ...step, answer, version: reply.version, undo: () => takeBack(reply) });
    return [success(`Learned ${said}.`), warnings(reply.warnings)];
  }

  /** `mark` passes the row over, or with `true` brings it back. */
  async function skip(row, mark) {
    await mark(false);
    await record({ said: "skipping a row", rows: [row], undo: () => mark(true) });
    return success("Skipped.");
  }

  /** `onBack` gets the rows of the step, before the page loads anew. */
  async function undo(onBack = (_) => {}) {
    const step = steps.at(-1);
    if (!step) return null;
    try {
      await step.undo();
    } catch (error) {
      if (!refused(error, 409)) throw error;
      setSteps(steps.slice(0, -1));
      return problem(
        `The model has changed since ${step.said}, so that cannot be undone. Correct or forget the row under Data.`,
      );
    }
    setSteps(steps.slice(0, -1));
    onBack(step.rows);
    await refresh();
    return success(`Took back ${step.said}.`);
  }

  const status = (onBack) => [
    outcome(action),
    steps.length > 0 &&
      row(
        button(action, "Undo", () => undo(onBack)),
        h("bdi.note", {}, steps.at(-1)?.said),
      ),
  ];
  /** The answer that a stored row was last given here, if any. */
  const correctionOf = (number) =>
    steps.findLast((step) => step.version && step.rows.some((row) => row._number === number))
      ?.answer;
  return { correctionOf, action, type, setType, teach, skip, undo, status };
}
