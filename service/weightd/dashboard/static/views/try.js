// Asking about one row, and correcting the answer.
import { post } from "../lib/api.js";
import { action, card, h, note, outlet, swatch, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { answer, predict } from "../parts/answer.js";
import { explanation } from "../parts/explanation.js";
import { rowForm } from "../parts/row-form.js";

const MOST_BUTTONS = 12;
const OPTIONS = { explain: true, explain_terms: 200, top_k: 6 };

export function tryView(context) {
  const { path, kind, version, colorOf } = context;
  const { columns } = version;
  const [output, correction, status] = [outlet(), outlet(), outlet()];
  const labels = [...version.labels];
  const learns = kind.calls.includes("learn") && labels.length > 0;

  async function teach(row, result, label) {
    const given = result.labels ?? [];
    const toggled = given.includes(label)
      ? given.filter((other) => other !== label)
      : [...given, label];
    const taught = columns.multi_label ? toggled : label;
    const learned = await post(`${path}/learn`, {
      rows: [{ ...row, [columns.label ?? "label"]: taught }],
    });
    if (!labels.some((known) => String(known) === String(label))) labels.push(label);
    await show(row);
    return [
      h("p.success", {}, `Learned as ${format.label(taught) || "having no label"}.`),
      warnings(learned.warnings),
    ];
  }

  function corrections(row, result) {
    const likely = (result.top ?? []).map((entry) => entry.label);
    // Other clients may have taught labels since this page was opened.
    const offered = labels.length > MOST_BUTTONS ? likely : [...new Set([...labels, ...likely])];
    const button = (label) =>
      action([swatch(colorOf(label)), format.label(label)], status, () =>
        teach(row, result, label),
      );
    const other = h("input", {
      list: "labels",
      required: true,
      placeholder: "Another label",
      "aria-label": "Another label",
    });
    const onsubmit = (event) => {
      event.preventDefault();
      status.show(() =>
        teach(row, result, labels.find((known) => String(known) === other.value) ?? other.value),
      );
    };
    return card(
      "Correct it",
      note(
        columns.multi_label ? "Click a label to add it or take it away." : "Click the right label.",
        " The model learns it at once.",
      ),
      h("div.row", {}, offered.map(button)),
      h(
        "form.row",
        { onsubmit },
        other,
        h(
          "datalist",
          { id: "labels" },
          labels.map((value) => h("option", { value: String(value) })),
        ),
        h("button", {}, "Teach"),
      ),
    );
  }

  function show(row) {
    const asked = row && predict(context, row, OPTIONS);
    correction.show(async () => {
      const result = await asked?.catch(() => null);
      return learns && result && corrections(row, result);
    });
    return output.show(async () => {
      if (!row) return note("The answer appears here as you type.");
      const result = await asked;
      return [answer(result, colorOf), explanation(result, row, version)];
    });
  }

  const onrow = (row) => {
    status.show(() => null);
    show(row);
  };
  show(null);
  return h(
    "div.halves",
    {},
    card("Input", rowForm(context, onrow)),
    h("div.spanning", {}, card("Answer", output)),
    h("div.stack", {}, correction, status),
  );
}
