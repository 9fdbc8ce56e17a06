// The roles of a file's columns, between what `inspect` reports and what `train` takes.

/** Those that a person gives column by column, with their names on the page. */
export const ROLES = {
  text: "Text: its words count",
  number: "Number",
  category: "Category: one of a few values",
  id: "Id: a later row replaces one with the same",
  group: "Group: its rows are held out together",
  out: "Left out",
};
const FIELDS = {
  texts: "text",
  numbers: "number",
  categories: "category",
  id: "id",
  group: "group",
};
const MOST_LABEL_VALUES = 20;

/**
 * The columns that the service took for the answers, and whether they are labels or targets.
 * @param {Json} report
 */
export const answerOf = ({ columns }) =>
  columns?.label
    ? { columns: [columns.label], role: "label" }
    : columns?.targets.length
      ? { columns: columns.targets, role: "target" }
      : null;

/** A column of many different numbers is taken for an amount. */
export function answerIn({ samples }, column) {
  const { cells, distinct } = samples.find((sample) => sample.column === column);
  const numeric = cells.every((cell) => !cell || Number.isFinite(Number(cell.replace(",", "."))));
  return { columns: [column], role: numeric && distinct > MOST_LABEL_VALUES ? "target" : "label" };
}

/** Each column's role, in the file's order: the service's, under the person's `chosen` ones. */
export function rolesOf(report, chosen, answer) {
  const roles = new Map(report.samples.map(({ column }) => [column, "out"]));
  const give = (names, role) => {
    for (const name of [names ?? []].flat()) if (roles.has(name)) roles.set(name, role);
  };
  for (const [field, role] of Object.entries(FIELDS)) give(report.columns?.[field], role);
  for (const [column, role] of chosen) give(column, role);
  give(answer?.columns, answer?.role);
  return roles;
}

/** Neighbours become `first:last`, which keeps the address of a wide table short. */
function named(roles, ...wanted) {
  const stretches = /** @type {string[][]} */ ([[]]);
  for (const [column, role] of roles) {
    if (wanted.includes(role)) stretches.at(-1)?.push(column);
    else stretches.push([]);
  }
  return stretches.flatMap((names) => {
    const ends = [names[0], names.at(-1)];
    return names.length > 2 && !/[:,]/.test(ends.join("")) ? ends.join(":") : names;
  });
}

/** None if the roles are those that the service gives by itself. */
export function roleOptions(report, roles) {
  if (String([...roles]) === String([...rolesOf(report, [], answerOf(report))])) return {};
  const sameLabel = roles.get(report.columns?.label) === "label";
  return {
    text_column: named(roles, "text"),
    category_columns: named(roles, "category"),
    feature_columns: named(roles, "text", "number", "category"),
    label_column: named(roles, "label"),
    target_column: named(roles, "target"),
    id_column: named(roles, "id"),
    group_column: named(roles, "group"),
    ignore: named(roles, "out"),
    label_separator: sameLabel ? report.options.label_separator : undefined,
  };
}
