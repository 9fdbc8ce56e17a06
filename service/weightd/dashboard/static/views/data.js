// The stored rows, and adding a file of more.
import { useMemo, useState } from "preact/hooks";
import { change, get } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { card, h, note, row, success, warnings } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useLoad, useStateOf, useView } from "../lib/hooks.js";
import { button, checkbox, during, link, options, outcome } from "../parts/controls.js";
import { Dropzone, uploadProgress } from "../parts/dropzone.js";
import { reviewCard, useObjection, useReview } from "../parts/file-review.js";
import { Rows } from "../parts/rows.js";

const USES = [
  ["add", "Learn from them too", "They join the stored rows, and a new version is trained."],
  ["pool", "Label them later", "They wait under Label."],
  ["test", "Measure on them", "They become the test set, from which nothing is learned."],
  ["replace", "Learn from them instead", "They replace the uploaded rows. Taught rows stay."],
];

export function StoredDataView() {
  const { path, model, version, stamp, refresh } = useView();
  const [file, setFile] = useState(/** @type {File | null} */ (null));
  const [use, setUse] = useStateOf("add", [file]);
  const [candidate, setCandidate] = useState(false);
  const [sent, setSent] = useState(0);
  const action = useAction();
  const stored = async (source, signal) =>
    (await get(`${path}/examples`, { source, limit: 1 }, signal)).total;
  const uploaded = useLoad((signal) => stored("train", signal), [], { again: [stamp] }).data;
  const trains = use === "add" || use === "replace";
  // As when the file came, so that a second try after a lost reply is the same call.
  const hadRows = useMemo(() => uploaded > 0, [file, uploaded === undefined]);
  const review = useReview(file, `${path}/inspect`, use !== "replace" && hadRows);
  const objection = useObjection(review, `${path}/inspect`, trains && { append: use === "add" });

  /** Whether the file may replace the rows of that source. */
  async function agreed(source, title, rest) {
    const total = await stored(source);
    const loss = note(
      `Its ${format.count(total, "row")} will be replaced by the ${format.count(review.report?.rows, "row")} of ${file?.name}. ${rest}`,
    );
    return !total || ask(title, loss, "Replace", "danger");
  }

  async function send() {
    if (
      use === "replace" &&
      !(await agreed(
        "train",
        "Replace the training set?",
        "Going back to an earlier version brings them back.",
      ))
    )
      return;
    if (
      use === "test" &&
      !(await agreed("test", "Replace the test set?", "This cannot be undone."))
    )
      return;
    const own = trains && { append: use === "add", activate: !candidate };
    const sending = {
      body: file ?? undefined,
      options: { ...review.options, ...own },
      onProgress: setSent,
    };
    const reply = await change(
      use === "test" ? "PUT" : "POST",
      `${path}/${trains ? "train" : use}`,
      sending,
    );
    setFile(null);
    if (trains) location.hash = `#/models/${model.name}/training`;
    await refresh();
    return (
      !trains && [success(`Stored ${format.count(reply.rows, "row")}.`), warnings(reply.warnings)]
    );
  }

  return [
    during(
      action,
      h(Dropzone, { invitation: "Drop a file of more rows", onFile: setFile }),
      file && reviewCard(review),
    ),
    file && [
      card(
        null,
        options("What are these rows for?", USES, use, setUse),
        trains &&
          version &&
          checkbox(
            "Keep the new version as a candidate, to compare it first",
            candidate,
            setCandidate,
          ),
        objection.shown,
        row(
          objection.ready && button(action, trains ? "Train" : "Store", send, "primary"),
          link("Cancel", () => setFile(null), "plain"),
          uploadProgress(action, sent),
        ),
      ),
    ],
    outcome(action),
    card("Stored rows", h(Rows, { filter: {} })),
  ];
}
