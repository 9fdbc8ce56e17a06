// Versions side by side, with rollback and download.
import { newest, send } from "../lib/api.js";
import { action, badge, card, h, note, outlet, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { table } from "../parts/figures.js";

export async function versionsView({ path, model, reload }) {
  const versions = await newest(`${path}/versions`, "versions", 500);
  const names = [
    ...new Set(versions.flatMap(({ metrics }) => format.figures(metrics).map(([name]) => name))),
  ].slice(0, 4);
  const [differences, status] = [format.differences(versions), outlet()];

  async function activate(number) {
    const changed = await (await send("PATCH", path, { active_version: number })).json();
    await reload();
    document.querySelector("main").append(...warnings(changed.warnings));
  }

  async function download(version) {
    // A plain link could not carry the key.
    const href = URL.createObjectURL(
      await (await send("GET", `${path}/export`, null, { version })).blob(),
    );
    h("a", { href, download: `${model.name}-${version}.npz` }).click();
    URL.revokeObjectURL(href);
  }

  const row = ({ version, active, metrics, source, run, created }, place) => [
    h("strong", {}, version),
    active
      ? badge("active", "succeeded")
      : action(version < model.active_version ? "Roll back" : "Activate", status, () =>
          activate(version),
        ),
    ...names.map((name) => format.metric(name, metrics[name])),
    h("code", {}, differences[place]),
    [run ? `Run ${run}` : format.title(source), note(format.time(created))],
    action("Export", status, () => download(version), "quiet"),
  ];
  return [
    status,
    card(
      null,
      table(
        ["Version", "State", ...names.map(format.title), "Differs in", "Made by", "File"],
        versions.map(row),
      ),
    ),
  ];
}
