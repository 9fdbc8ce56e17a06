// Versions side by side: comparing one with the live one, making it live, and exporting it.
import { useState } from "preact/hooks";
import { change, download, finished, get, newest, refused } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { badge, card, h, note, row, success, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useLoad, useView } from "../lib/hooks.js";
import { plainly } from "../lib/words.js";
import { button, link, loaded, outcome } from "../parts/controls.js";
import { provenance, table, tiles } from "../parts/figures.js";
import { tellingColumns } from "../parts/rows.js";

const MOST_VERSIONS = 200;
const ORIGINS = {
  test: "Test set",
  held_out: "Held-out rows",
  cross_validation: "Held-out rows",
  taught: "Taught rows",
};

function verdict({ metric, value, interval: [low, high] }, number) {
  const write = (amount) =>
    metric === "accuracy" ? `${(100 * amount).toFixed(1)} points` : format.number(amount);
  const size = `${format.title(metric)} changes by ${write(value)}, probably between ${write(low)} and ${write(high)}.`;
  if (low <= 0 && high >= 0) return note(`Neither is clearly better. ${size}`);
  return value > 0 === (metric === "accuracy")
    ? success(`Version ${number} is better. ${size}`)
    : warnings([`Version ${number} is worse. ${size}`]);
}

function Comparison({ live, other, promote }) {
  const { path, stamp } = useView();
  const numbers = [live.version, other.version];
  const compare = (signal) =>
    get(`${path}/compare`, { versions: numbers.join(), limit: 50 }, signal).catch((error) => {
      if (!refused(error, 409)) throw error;
      return { versions: [live, other], obstacle: error.message };
    });
  function differing({ examples, differing }) {
    const names = tellingColumns(examples, live.columns, 4).shown.filter(
      (name) => name !== "_answers",
    );
    const line = (it) => [
      ...it._answers.map(format.answer),
      ...names.map((name) => h("bdi.excerpt", {}, format.cell(it[name]))),
    ];
    const headings = [
      ...numbers.map((number) => `Version ${number}`),
      ...names.map((name) => (name === "_number" ? "Row" : name)),
    ];
    return [
      note(
        `They answer ${format.count(differing, "row")} differently.`,
        examples.length < differing && ` These are the first ${examples.length}.`,
      ),
      h("div.tall", {}, table("Differing rows", headings, examples.map(line))),
    ];
  }
  const side = ({ version, metrics }) =>
    card(
      `Version ${version}${version === live.version ? ", live" : ""}`,
      tiles(metrics, 3, false),
      provenance(metrics),
    );
  const show = (reply) => [
    reply.difference && verdict(reply.difference, other.version),
    reply.obstacle &&
      warnings([
        `These figures are from different rows, so a small gap means little. ${plainly(reply.obstacle)}`,
      ]),
    h("div.grid.wide", {}, reply.versions.map(side)),
    reply.differing > 0 && differing(reply),
  ];
  return card(
    `Version ${other.version} beside the live one`,
    loaded(useLoad(compare, [numbers.join()], { again: [stamp] }), show),
    row(promote),
  );
}

export function VersionsView() {
  const { path, model, stamp, refresh } = useView();
  const [compared, setCompared] = useState(0);
  const action = useAction();
  const loading = useLoad(
    (signal) => newest(`${path}/versions`, "versions", MOST_VERSIONS, signal),
    [],
    { again: [stamp], every: () => 3000 },
  );

  async function activate(number) {
    const about = note(
      "It gives all answers from now on, and its training rows and settings come back. Taught rows stay. You can switch again.",
    );
    if (!(await ask(`Make version ${number} live?`, about, "Make it live"))) return;
    const reply = await finished(
      await change("PATCH", path, { body: { active_version: number } }),
    ).finally(refresh);
    return [success(`Version ${number} is live.`), warnings(reply.warnings)];
  }

  /** A candidate's upload stays the training set until the live version is chosen again. */
  async function remove(number, activated) {
    const loss = note(
      `Its weights go for good${activated ? "" : ", and the training rows and settings go back to those of the live version"}.`,
    );
    if (!(await ask(`Delete version ${number}?`, loss, "Delete", "danger"))) return;
    await change("DELETE", `${path}/versions/${number}`);
    const { active_version } = await get(path);
    if (!activated && active_version) await change("PATCH", path, { body: { active_version } });
    await refresh();
  }

  async function save(version) {
    const content = [
      h(
        "label.check",
        {},
        h("input", { type: "checkbox", name: "rows", checked: true }),
        "Include the stored rows",
      ),
      note(
        "Without them, the copy answers, but cannot be trained again. With them, whoever gets the file can read them.",
      ),
    ];
    const fields = await ask(`Export version ${version}`, content, "Download");
    if (fields)
      await download(
        `${path}/export`,
        { version, examples: "rows" in fields },
        `${model.name}-${version}.npz`,
      );
  }

  function show(versions) {
    if (!versions.length) return note("There is no version yet.");
    const names = [
      ...new Set(versions.flatMap(({ metrics }) => format.figures(metrics).map(([name]) => name))),
    ].slice(0, 2);
    const differences = format.differences(versions);
    const live = versions.find((it) => it.active);
    const other = versions.find((it) => it.version === compared && !it.active);
    const promote = (number, tone) => button(action, "Make live", () => activate(number), tone);
    const line = ({ version, active, activated, metrics, labels, created }, place) => {
      // On its own training rows any classifier looks good, so such figures stand beside no others.
      const flattered =
        metrics.measured_on === "training" && (labels.length > 0 || "rmse" in metrics);
      return [
        [
          h("strong", {}, version),
          " ",
          active ? badge("live", "succeeded") : !activated && badge("candidate"),
        ],
        ...names.map((name) => (flattered ? "–" : format.metric(name, metrics[name]))),
        flattered || !metrics.measured_on
          ? "Not measured on unseen rows"
          : (ORIGINS[metrics.measured_on] ?? "Training rows"),
        h("span.long", {}, differences[place]),
        format.time(created),
        h(
          "div.row",
          {},
          !active && [
            live && link("Compare", () => setCompared(version), "plain"),
            promote(version),
            button(action, "Delete", () => remove(version, activated), "danger"),
          ],
          button(action, "Export", () => save(version)),
        ),
      ];
    };
    return [
      live && other && h(Comparison, { live, other, promote: promote(other.version, "primary") }),
      card(
        null,
        table(
          "Versions",
          ["Version", ...names.map(format.title), "Measured on", "Differs in", "Made", "Actions"],
          versions.map(line),
        ),
        new Set(versions.map((it) => ORIGINS[it.metrics.measured_on])).size > 1 &&
          warnings([
            "These figures come from different rows. To tell which version is better, press Compare.",
          ]),
        versions.length === MOST_VERSIONS && note(`These are the newest ${MOST_VERSIONS}.`),
      ),
    ];
  }

  return [outcome(action), loaded(loading, show)];
}
