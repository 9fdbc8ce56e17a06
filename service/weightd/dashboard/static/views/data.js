// Dropping a file, confirming its columns, and training on it.
import { get, post } from "../lib/api.js";
import { action, ask, card, checkbox, h, note, outlet, problem, select } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { dropzone } from "../parts/dropzone.js";
import { table } from "../parts/figures.js";
import { assign, roleOptions, ROLES, rolesOf } from "../parts/roles.js";
import { folded, schemaFields } from "../parts/schema-form.js";

const FILE_OPTIONS = [
  "encoding",
  "delimiter",
  "decimal",
  "sheet",
  "header",
  "header_row",
  "skip_rows",
  "label_separator",
];

async function fileOptionFields() {
  const { paths } = await get("openapi.json");
  const options = paths["/v1/models/{name}/inspect"].post.parameters.filter(({ name }) =>
    FILE_OPTIONS.includes(name),
  );
  return schemaFields({
    properties: Object.fromEntries(
      options.map(({ name, schema, description }) => [name, { description, ...schema }]),
    ),
  });
}

function storedCard({ examples, total }) {
  // The first key is `_number`.
  const names = [...new Set(examples.flatMap(Object.keys))].slice(1, 13);
  const cell = (value) =>
    h("bdi.excerpt", {}, typeof value === "number" ? format.number(value) : format.label(value));
  return card(
    `Stored: ${format.count(total, "row")}`,
    table(
      names,
      examples.map((row) => names.map((name) => cell(row[name]))),
    ),
  );
}

export async function dataView({ path, model }) {
  const [stored, reading] = await Promise.all([
    get(`${path}/examples`, { limit: 8 }),
    fileOptionFields(),
  ]);
  const review = outlet();
  const append = checkbox("Add to the stored rows instead of replacing them", {
    onchange: () => inspect(),
  });
  reading.addEventListener("change", () => inspect());
  let file;

  /** Without `roles`, the service chooses them. */
  async function inspect(roles, kept = {}) {
    if (!file) return;
    const options = {
      ...kept,
      ...reading.values(),
      ...(roles && roleOptions(roles)),
      append: append.control.checked,
    };
    const chosen = file;
    review.inert = true;
    await review.show(async () =>
      confirmation(chosen, await post(`${path}/inspect`, chosen, options), options, roles),
    );
    review.inert = false;
  }

  function confirmation(chosen, report, options, asked) {
    const roles = report.columns || !asked ? rolesOf(report) : asked;
    const reasons = new Map(Object.entries(report.left_out));
    const row = ({ column, cells }, place) => {
      const onchange = async ({ target }) => {
        assign(roles, column, target.value);
        await inspect(roles, { label_separator: report.options.label_separator });
        review.querySelectorAll("select")[place]?.focus();
      };
      const attributes = { onchange, "aria-label": `Role of ${column}`, disabled: options.append };
      return [
        h("bdi", {}, column),
        select(
          ROLES.map((role) => [role, role]),
          roles.get(column),
          attributes,
        ),
        [
          h("bdi.excerpt", {}, cells.map(format.label).join(" · ")),
          !asked && reasons.has(column) && note(`Left out: ${reasons.get(column)}.`),
        ],
      ];
    };
    const status = outlet();
    const train = async () => {
      const start = (append) => post(`${path}/train`, chosen, { ...options, append });
      try {
        await start(options.append || undefined);
      } catch (error) {
        // Without `append`, the service refuses to replace many rows by few.
        if (error.status !== 409 || options.append) throw error;
        const loss = `This file has ${format.count(report.rows, "row")}, far fewer than are stored.`;
        if (!(await ask("Replace the stored rows?", note(loss), "Replace", "danger"))) return;
        await start(false);
      }
      location.hash = `#/models/${model.name}/training`;
    };
    return card(
      "Confirm the columns",
      note(
        `${chosen.name} · ${format.count(report.rows, "row")} · ${format.count(report.samples.length, "column")}`,
      ),
      h("div.tall", {}, table(["Column", "Role", "Some cells"], report.samples.map(row))),
      note(report.notes.join(" ")),
      report.problem
        ? problem(report.problem)
        : h("div.row", {}, action("Train", status, train, "primary")),
      status,
    );
  }

  const onfile = (dropped) => {
    file = dropped;
    inspect();
  };
  return [
    card(
      null,
      dropzone("Drop a file to train on", onfile),
      stored.total > 0 && append,
      folded("How to read the file", reading),
    ),
    review,
    stored.total > 0 && storedCard(stored),
  ];
}
