// Changes to stored rows that replace or erase something. Each says what will go, and asks.
import { change, finished, query, refused } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, note, success, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { field } from "./controls.js";

const versions = (numbers) =>
  `${numbers.length > 1 ? "Versions" : "Version"} ${numbers.join(", ")}`;

/** @param {View} view @param {number[]} numbers */
export async function forget(view, numbers, copies = 0) {
  const { path, refresh } = view;
  const plan = await query(`${path}/forget`, { body: { numbers, dry_run: true } }).catch(
    (error) => {
      if (!refused(error, 404)) throw error;
    },
  );
  if (!plan) return refresh().then(() => success("They are forgotten already."));
  if (plan.same_input.length && !copies)
    return forget(view, [...numbers, ...plan.same_input], plan.same_input.length);
  const rows = format.count(plan.forgotten, "row");
  const loss = [
    note(`This erases ${rows}, and all that was learned from them. It cannot be undone.`),
    copies > 0 &&
      note(
        `That includes ${format.count(copies, "other row")} with the same input, such as corrections.`,
      ),
    plan.deleted_versions.length > 0 &&
      note(
        `${versions(plan.deleted_versions)} will be deleted. A live one is first trained anew on the other rows.`,
      ),
    plan.repaired_versions.length > 0 &&
      note(`${versions(plan.repaired_versions)} will unlearn them.`),
  ];
  if (!(await ask(`Forget ${rows}?`, loss, "Forget", "danger"))) return null;
  await finished(await change("POST", `${path}/forget`, { body: { numbers } })).finally(refresh);
  return success(`Forgot ${rows}.`);
}

/** @param {View} view */
async function relabel({ path, refresh }, from, to, said) {
  const body = { labels: { [from]: to } };
  const run = await finished(await change("POST", `${path}/relabel`, { body })).finally(refresh);
  return [success(said), warnings(run.warnings)];
}

/** @param {View} view @param {Label} label */
export async function rename(view, label) {
  const others = view.version?.labels.filter((other) => other !== label) ?? [];
  const content = [
    field(
      "New name",
      h("input", { name: "to", list: "labels", required: true, autocomplete: "off" }),
    ),
    h(
      "datalist",
      { id: "labels" },
      others.map((other) => h("option", { value: String(other) })),
    ),
    note(
      "The name of another label merges the two. A new version is trained, and going back to this one undoes it.",
    ),
  ];
  const to = (await ask(`Rename or merge ${label}`, content, "Rename"))?.to.trim();
  if (!to) return null;
  const known = others.find((other) => format.labelKey(other) === format.labelKey(to));
  if (known === undefined)
    return relabel(view, label, format.typedLabel(to, others), `Renamed ${label} to ${to}.`);
  const loss = note(
    `Every row of ${label} becomes one of ${known}, and ${label} is no longer an answer.`,
  );
  return (
    (await ask(`Merge ${label} into ${known}?`, loss, "Merge", "danger")) &&
    relabel(view, label, known, `Merged ${label} into ${known}.`)
  );
}

/** @param {View} view @param {Label} label */
export async function retire(view, label) {
  const loss = note(
    "It is no longer an answer, and its rows go to those that wait for a label. Going back to this version undoes it.",
  );
  return (
    (await ask(`Retire ${label}?`, loss, "Retire", "danger")) &&
    relabel(view, label, null, `Retired ${label}.`)
  );
}
