// The roles of a file's columns, between what `inspect` reports and what `train` takes.

export const ROLES = ["text", "number", "category", "label", "target", "id", "group", "left out"];
const SINGLE = ["label", "id", "group"];

/** A map of each column's role, in the file's order. */
export function rolesOf({ samples, columns }) {
  const roles = new Map(samples.map(({ column }) => [column, "left out"]));
  const { texts, numbers, categories, label, targets, id, group } = columns ?? {};
  [texts, numbers, categories, label, targets, id, group].forEach((names, place) => {
    for (const name of [names ?? []].flat()) if (roles.has(name)) roles.set(name, ROLES[place]);
  });
  return roles;
}

export function assign(roles, column, role) {
  for (const [other, held] of roles)
    if (held === role && SINGLE.includes(role)) roles.set(other, "left out");
  roles.set(column, role);
}

/** Neighbours become `first:last`, which keeps the address of a wide table short. */
function named(roles, ...wanted) {
  const stretches = [[]];
  for (const [column, role] of roles) {
    if (wanted.includes(role)) stretches.at(-1).push(column);
    else stretches.push([]);
  }
  return stretches.flatMap((names) => {
    const ends = [names[0], names.at(-1)];
    return names.length > 2 && !/[:,]/.test(ends.join("")) ? ends.join(":") : names;
  });
}

export const roleOptions = (roles) => ({
  text_column: named(roles, "text"),
  category_columns: named(roles, "category"),
  feature_columns: named(roles, "text", "number", "category"),
  label_column: named(roles, "label"),
  target_column: named(roles, "target"),
  id_column: named(roles, "id"),
  group_column: named(roles, "group"),
  ignore: named(roles, "left out"),
});
