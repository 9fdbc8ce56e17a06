// Labelling: suggested rows and suspects one by one, and topics many rows at once.
import { useRef, useState } from "preact/hooks";
import { analysis, change, newest, token } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { card, h, note, row, scrolling, stack } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useDraft, useLoad, useView } from "../lib/hooks.js";
import { predict } from "../parts/answer.js";
import { answerPicker } from "../parts/answer-picker.js";
import { LineChart } from "../parts/chart.js";
import { button, choices, Growing, held, link, loaded, select } from "../parts/controls.js";
import { provenance, tiles } from "../parts/figures.js";
import { useLessons } from "../parts/lessons.js";
import { tellingColumns } from "../parts/rows.js";
import { groupCard, groupName } from "../parts/unit.js";

// Rows that are suggested to this tab go to no other.
const LABELLER = token();
const WHY = {
  typical: "This row is typical of many others.",
  unsure: "The model is unsure about this row.",
  random: "This row was drawn at random, to measure the model fairly.",
};
const TYPES = { "One label": "label", "Several labels": "labels", "An amount": "target" };
/** @type {[number | undefined, string][]} */
const COUNTS = [
  [undefined, "As many as fit"],
  [5, "5 topics"],
  [20, "20 topics"],
  [50, "50 topics"],
  [100, "100 topics"],
];
const HONEST = ["test", "held_out", "cross_validation"];

function rowDisplay(cells, columns) {
  const answers = [columns?.label, ...(columns?.targets ?? [])];
  const { shown, hidden } = tellingColumns([cells], columns, 40);
  const names = shown.filter((name) => !name.startsWith("_") && !answers.includes(name));
  const line = (name) => {
    const isText =
      names.length === 1 || columns?.texts.includes(name) || String(cells[name]).length > 40;
    return h(
      isText ? "div.text" : "div",
      {},
      h(names.length > 1 ? "dt" : "dt.unseen", {}, name),
      h("dd", { dir: "auto" }, format.cell(cells[name])),
    );
  };
  return h(
    "div.short.subject",
    {},
    scrolling(
      "The row",
      h("dl.cells", {}, names.map(line)),
      hidden > 0 && note(`and ${format.count(hidden, "more column")}`),
    ),
  );
}

/** One row at a time. `next` gives it with a sentence about it, and `skip` passes it over. */
function Review({ lessons, next, skip, none }) {
  const view = useView();
  const { version, turn } = view;
  const back = useRef(/** @type {Json | null} */ (null));

  async function load(signal) {
    const found = back.current
      ? { row: back.current, why: "Here is that row again." }
      : await next(signal);
    const result =
      found?.result ?? (found && version && (await predict(view, found.row, { top_k: 9 }, signal)));
    if (!signal.aborted) back.current = null;
    return found && { ...found, result };
  }

  // The row stays until it is answered, whatever happens elsewhere.
  const loading = useLoad(load, [], { again: [turn] });
  const action = held(lessons.action, loading.busy);
  const onBack = (rows) =>
    Object.assign(back, { current: rows.length === 1 && "_number" in rows[0] ? rows[0] : null });
  function show(found) {
    if (!found) return none;
    const { row: cells, why, result } = found;
    const pass = () => lessons.skip(cells, (undo) => skip(cells._number, undo));
    const stored = version?.columns.label ? cells[version.columns.label] : undefined;
    const onAnswer = (given) => lessons.teach([cells], given);
    const keys = { ArrowRight: pass, ArrowLeft: () => lessons.undo(onBack) };
    return [
      note(
        why,
        lessons.type === "target" &&
          result &&
          ` The model says ${format.answer(result.values ?? result.value)}.`,
      ),
      rowDisplay(cells, version?.columns),
      answerPicker(lessons.type, {
        subject: `row ${cells._number}`,
        action,
        onAnswer,
        current: result?.labels,
        top: result?.top,
        keys,
      }),
      row(
        stored != null && button(action, `Keep ${format.answer(stored)}`, () => onAnswer(stored)),
        button(action, "Skip", pass),
        note("→ skips, and ← takes the last step back."),
      ),
    ];
  }
  return card(
    null,
    loaded(
      loading,
      show,
      "Looking through the rows. With an encoder, the first time can take a minute…",
    ),
    lessons.status(onBack),
  );
}

function Suggestions() {
  const { path, model, version } = useView();
  const lessons = useLessons();
  async function next(signal) {
    const [row] = (await analysis(`${path}/suggestions`, { limit: 1, labeller: LABELLER }, signal))
      .suggestions;
    return row ? { row, why: WHY[row._why] } : null;
  }
  const skip = (number, undo) =>
    change("POST", `${path}/skip`, { body: { numbers: [number], undo } });
  const chosen = Object.keys(TYPES).find((text) => TYPES[text] === lessons.type);
  const none = note(
    "No row waits for a label. Add a file of such rows under ",
    h("a", { href: `#/models/${model.name}/data` }, "Data"),
    ".",
  );
  return [
    !version &&
      row(
        "Each row gets",
        choices("Each row gets", Object.keys(TYPES), chosen, (text) =>
          lessons.setType(TYPES[text]),
        ),
      ),
    h(Review, { lessons, next, skip, none }),
  ];
}

function Suspects() {
  const { path, version } = useView();
  const lessons = useLessons();
  const [passed, setPassed] = useDraft("passed suspects", /** @type {number[]} */ ([]));
  async function next(signal) {
    const { suspects, total } = await analysis(
      `${path}/suspects`,
      { limit: passed.length + 1 },
      signal,
    );
    const row = suspects.find((it) => !passed.includes(it._number));
    const stored =
      row && format.answer(row[version?.columns.label ?? version?.columns.targets[0] ?? ""]);
    const why =
      row &&
      `This row is stored as ${stored}, but the other rows suggest ${format.answer(row._guess)}. ${format.count(total, "suspect")} in all.`;
    if (!row) return null;
    // The live version has learned the stored label, so its own answer would only confirm that.
    const labels = [row._guess].flat();
    return {
      row,
      why,
      result: { labels, top: labels.map((label) => ({ label })), value: row._guess },
    };
  }
  const skip = (number, undo) => setPassed(undo ? passed : [...passed, number]);
  return h(Review, { lessons, next, skip, none: note("No label looks wrong.") });
}

/**
XX
 */
function Topics({ novel }) {
  const { path, colorOf, showRows, closedTables } = useView();
  const [count, setCount] = useState(undefined);
  const loading = useLoad(
    (signal) => analysis(`${path}/topics`, { novel, count }, signal),
    [novel, count],
    { again: [closedTables] },
  );
  const show = (it) =>
    groupCard(it, distinct(it.topic), colorOf, () =>
      showRows(groupName(it), { topic: it.topic, token: loading.data?.token }),
    );
  const about = novel
    ? "Groups among the waiting rows that are unlike all labelled ones."
    : "Groups among the rows that wait for a label.";
  return loaded(
    loading,
    ({ topics, rows, total }) => [
      row(
        note(
          about,
          " Open one to label many rows at once.",
          rows < total &&
            ` They are of a sample: ${format.count(rows, "row")} of ${total.toLocaleString("en")}.`,
        ),
        select(COUNTS, count, setCount, { "aria-label": "How many topics" }),
        link("Group again", loading.reload),
      ),
      topics.length
        ? h(Growing, { container: "div.grid", entries: topics, size: 24, show })
        : note("There are none."),
    ],
    "Grouping the rows…",
  );
}

/** Only figures from rows that were not picked for being hard. */
function Progress() {
  const { path, version, stamp } = useView();
  const runs = useLoad((signal) => newest(`${path}/runs`, "runs", 40, signal), [], {
    again: [stamp],
    every: () => 3000,
    pause: 400,
  });
  const measured = (runs.data ?? []).filter(
    (run) =>
      HONEST.includes(run.metrics?.measured_on) &&
      run.data?.rows &&
      run.version <= (version?.version ?? 0),
  );
  if (!measured.length)
    return card(
      "How good is it?",
      note(
        "One suggestion in ten is drawn at random. After about 110 labels there are enough of those to measure the model.",
      ),
    );
  const { metrics } = measured[0];
  const name = "accuracy" in metrics ? "accuracy" : "rmse";
  const points = [
    ...new Map(measured.toReversed().map((run) => [run.data.rows, run.metrics])),
  ].sort(([a], [b]) => a - b);
  const line = (title, of, dashed) => ({
    name: title,
    color: distinct(0),
    dashed,
    x: points.map(([rows]) => rows),
    y: points.map(([, own]) => of(own) ?? null),
  });
  const ends = ["Low", "High"].map((title, end) =>
    line(title, (own) => own[`${name}_interval`]?.[end], true),
  );
  const lines = [line(format.title(name), (own) => own[name], false), ...ends];
  return card(
    "How good is it?",
    tiles(metrics, 1),
    provenance(metrics),
    points.length > 1 &&
      h(LineChart, {
        name: "By labelled rows",
        lines,
        across: "Labelled rows",
        shares: name === "accuracy",
      }),
  );
}

export function LabelView() {
  const { kind, version } = useView();
  const [wanted, setMode] = useState("Suggestions");
  const modes = [
    "Suggestions",
    version && kind.calls.includes("suspects") && "Suspects",
    "Topics",
    version && "New topics",
  ].filter(Boolean);
  const mode = modes.includes(wanted) ? wanted : modes[0];
  const single = mode === "Suspects" ? Suspects : mode === "Suggestions" && Suggestions;
  return [
    choices("What to label", modes, mode, setMode),
    single
      ? h("div.beside", {}, stack(h(single)), h(Progress))
      : h(Topics, { novel: mode === "New topics" }),
  ];
}
