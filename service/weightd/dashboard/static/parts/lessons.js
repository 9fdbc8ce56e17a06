// Teaching rows, and taking that back.
import { change, finished } from "../lib/api.js";
import { h, row, success, warnings } from "../lib/dom.js";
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
  const [steps, setSteps] = useDraft("steps", /** @type {Json[]} */ ([]));
  const [chosenType, setType] = useDraft("answer type", "label");
  const type = answerType(view, chosenType);

  async function record(step) {
    setSteps([...steps, step]);
    await refresh();
  }

  /** An `answer` is a label, a list of them, or an object of targets. */
  async function teach(rows, answer) {
    const cells = type === "target" ? answer : { [version?.columns.label ?? String(type)]: answer };
    const body = { rows: rows.map((row) => ({ ...row, ...cells })) };
    const reply = await change("POST", `${path}/learn`, { body });
    const options = { version: reply.version, update: reply.updates };
    const said = `${rows.length > 1 ? format.count(rows.length, "row") : "a row"} as ${format.answer(answer)}`;
    await record({ said: `labelling ${said}`, rows, call: "undo", sending: { options } });
    return [success(`Learned ${said}.`), warnings(reply.warnings)];
  }

  async function skip(row) {
    const body = { numbers: [row._number] };
    await change("POST", `${path}/skip`, { body });
    await record({
      said: "skipping a row",
      rows: [row],
      call: "skip",
      sending: { body: { ...body, undo: true } },
    });
    return success("Skipped.");
  }

  /** `onBack` gets the rows of the step, before the page loads anew. */
  async function undo(onBack = (_) => {}) {
    const step = steps.at(-1);
    if (!step) return null;
    await finished(await change("POST", `${path}/${step.call}`, step.sending));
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
  return { action, type, setType, teach, skip, undo, status };
}
