// Looking at a file before it is sent: how it is read, what to predict, and each column's role.
import { get, query } from "../lib/api.js";
import { card, folded, h, note, problem, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useStateOf } from "../lib/hooks.js";
import { plainly } from "../lib/words.js";
import { choices, field, loaded, select } from "./controls.js";
import { table } from "./figures.js";
import { answerIn, answerOf, ROLES, roleOptions, rolesOf } from "./roles.js";
import { editedValues, schemaFields } from "./schema-form.js";

const READING = [
  "encoding",
  "delimiter",
  "decimal",
  "sheet",
  "header",
  "header_row",
  "skip_rows",
  "label_separator",
];
const ANSWERS = { label: "A label", target: "An amount" };
const NONE = { columns: [], role: null };

async function readingSchemas(signal) {
  const { paths } = await get("openapi.json", {}, signal);
  const own = paths["/v1/inspect"].post.parameters.filter(({ name }) => READING.includes(name));
  return Object.fromEntries(
    own.map((it) => [it.name, { description: it.description, ...it.schema }]),
  );
}

/**
 * The person's choices are kept apart from the service's, so that a new reading changes none.
 * @param {File | null} file
 * @param {string} path Where to inspect it.
 * @param {boolean} fixed Whether the roles are the model's, as for added rows.
 */
export function useReview(file, path, fixed) {
  const [edits, setEdits] = useStateOf({}, [file]);
  const [chosen, setChosen] = useStateOf(new Map(), [file]);
  const [picked, setAnswer] = useStateOf(/** @type {Json | null} */ (null), [file]);
  const schemas = useLoad(readingSchemas, []).data ?? {};
  const [names, setNames] = useStateOf({}, [file, fixed]);
  const given = Object.entries({ ...editedValues(schemas, edits), ...names });
  const reading = Object.fromEntries(given.filter(([, value]) => value != null));
  const asked = { ...reading, ...(fixed && { append: true }) };
  const first = useLoad(
    async (signal) => file && query(path, { body: file, options: asked, signal }),
    [file, JSON.stringify(asked)],
    { pause: Object.keys(edits).length && 300 },
  );
  const report = first.data;
  const answer = (!fixed && picked) || (report && answerOf(report));
  const roles = report ? rolesOf(report, fixed ? [] : chosen, answer) : new Map();
  const options = { ...(report && roleOptions(report, roles)), ...reading };
  const choose = (column, role) => setChosen(new Map(chosen).set(column, role));
  const fields = schemaFields(schemas, {}, edits, setEdits);
  return {
    file,
    first,
    report,
    fixed,
    answer,
    setAnswer,
    roles,
    choose,
    options,
    fields,
    names,
    setNames,
  };
}

/** Why training on the reviewed file with these further options would be refused, if it would. */
export function useObjection({ file, report, options, fixed }, path, further) {
  const all = { ...options, ...further };
  const check = async (signal) =>
    report && further && (await query(path, { body: file, options: all, signal })).problem;
  const { data, error, busy } = useLoad(check, [report, JSON.stringify([all, further])], {
    pause: 150,
  });
  const text = (data || error) ?? (fixed && !report?.columns ? report?.problem : null);
  return { ready: Boolean(report) && !busy && !text, shown: text && problem(text), busy };
}

function answerFields({ report, answer, setAnswer }) {
  const columns = report.samples.map(({ column, distinct }) => [
    column,
    `${column} (${distinct > 100 ? "many" : distinct} different)`,
  ]);
  const open = answer ? [] : [[undefined, "Choose…"]];
  const picker = select(
    [...open, [null, "There is no such column"], ...columns],
    answer ? (answer.columns[0] ?? null) : undefined,
    (column) => setAnswer(column == null ? NONE : answerIn(report, column)),
  );
  const setRole = (text) =>
    setAnswer({ ...answer, role: text === ANSWERS.label ? "label" : "target" });
  return [
    h("div.short-field", {}, field("Which column should the model predict?", picker)),
    answer?.role &&
      row("It holds", choices("It holds", Object.values(ANSWERS), ANSWERS[answer.role], setRole)),
  ];
}

/** For added rows whose columns are not named as the model's. */
function namingFields({ report, names, setNames }) {
  const columns = [
    [undefined, "The one with the model's name for it"],
    ...report.samples.map(({ column }) => [column, column]),
  ];
  const picker = (option, title) =>
    field(
      title,
      select(columns, names[option], (column) => setNames({ ...names, [option]: column })),
    );
  return h(
    "div.fields",
    {},
    picker("text_column", "Column of the texts"),
    picker("label_column", "Column of the labels"),
  );
}

function columnsTable({ report, roles, choose, fixed }) {
  const reasons = new Map(Object.entries(report.left_out));
  const line = ({ column, cells }) => {
    const role = roles.get(column);
    const attributes = { "aria-label": `Role of ${column}`, disabled: fixed };
    const reason = role === "out" && reasons.get(column);
    return [
      h("bdi.excerpt.narrow", {}, column),
      fixed && !report.columns
        ? ""
        : role in ANSWERS
          ? h("strong", {}, "To be predicted")
          : select(Object.entries(ROLES), role, (role) => choose(column, role), attributes),
      [
        h("bdi.excerpt", {}, cells.map(format.label).join(" · ")),
        reason && note(plainly(`Left out: ${reason}.`)),
      ],
    ];
  };
  return h(
    "div.tall",
    {},
    table("Columns", ["Column", "Role", "Some cells"], report.samples.map(line)),
  );
}

/** @param {ReturnType<typeof useReview>} review */
export function reviewCard(review) {
  const show = (report) => [
    note(
      `${format.count(report.rows, "row")}, ${format.count(report.samples.length, "column")}. `,
      plainly(report.notes.join(" ")),
    ),
    columnsTable({ ...review, report }),
    review.fixed
      ? (report.problem || Object.keys(review.names).length > 0) &&
        namingFields({ ...review, report })
      : answerFields({ ...review, report }),
  ];
  return card(
    review.file?.name,
    loaded(review.first, show, "Reading the file…"),
    folded("How to read the file", review.fields),
  );
}
