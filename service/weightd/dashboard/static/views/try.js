// Asking about one row, and correcting the answer.
import { useMemo } from "preact/hooks";
import { card, h, note, stack } from "../lib/dom.js";
import { useDraft, useLoad, useTrained } from "../lib/hooks.js";
import { answer, predict } from "../parts/answer.js";
import { answerPicker } from "../parts/answer-picker.js";
import { held, loaded } from "../parts/controls.js";
import { explanation } from "../parts/explanation.js";
import { useLessons } from "../parts/lessons.js";
import { RowForm, typedRow } from "../parts/row-form.js";

const OPTIONS = { explain: true, explain_terms: 200, top_k: 9 };

export function TryView() {
  const view = useTrained();
  const { version, stamp } = view;
  const [typed, setTyped] = useDraft("row", new Map());
  const lessons = useLessons();
  const row = useMemo(() => typedRow(version.columns, typed), [typed, version.version]);

  async function ask(signal) {
    if (!row) return null;
    const result = await predict(view, row, OPTIONS, signal);
    const each = (label) =>
      predict(view, row, { ...OPTIONS, explain_label: String(label) }, signal);
    const explained = result.labels?.length
      ? await Promise.all(result.labels.slice(0, 6).map(each))
      : [result];
    return { row, result, explained };
  }

  const asked = useLoad(ask, [], { again: [row, stamp], pause: 120 });
  const show = (data) =>
    data
      ? [
          answer(data.result, view),
          data.explained.map((it, at) =>
            explanation(it, data.row, version, data.result.labels?.[at]),
          ),
        ]
      : note("The answer appears here as you type.");
  const { result } = asked.data ?? {};
  const picking = {
    subject: row,
    action: held(lessons.action, asked.busy),
    onAnswer: (given) => lessons.teach([row], given),
    current: result?.labels,
    top: result?.top,
  };
  return h(
    "div.halves",
    {},
    card("Input", h(RowForm, { typed, setTyped })),
    h("div.spanning", {}, card("Answer", loaded(asked, show))),
    stack(
      lessons.type && result && card("Correct it", answerPicker(lessons.type, picking)),
      lessons.status(),
    ),
  );
}
