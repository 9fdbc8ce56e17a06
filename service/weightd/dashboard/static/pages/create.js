// Starting a model from a file. Nothing is created until its rows are sent.
import { useRef, useState } from "preact/hooks";
import { change, get, modelPath, refused } from "../lib/api.js";
import { card, folded, h, note, row } from "../lib/dom.js";
import { useAction, useLoad, useStateOf } from "../lib/hooks.js";
import { KINDS } from "../lib/words.js";
import { button, during, field, input, options, outcome } from "../parts/controls.js";
import { Dropzone, uploadProgress } from "../parts/dropzone.js";
import { reviewCard, useObjection, useReview } from "../parts/file-review.js";

const BY_HAND = "by hand";

const nameFor = ({ name }) =>
  name
    .replace(/\..*/, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^[_-]+|-+$/g, "")
    .slice(0, 60) || "my-model";

/** What suits the roles, the best first. */
function recommended(answer, hasTexts) {
  if (answer.role) return ["perceptron"];
  return hasTexts ? [BY_HAND, "som", "art"] : ["art", "som", BY_HAND];
}

function kindOptions(kinds, best, chosen, set) {
  const option = (kind) => {
    const byHand = [
      "Label them myself",
      "It asks about the rows that teach it most, and learns as you answer.",
    ];
    const [title, about] =
      kind === BY_HAND
        ? byHand
        : (KINDS[kind] ?? [kind, kinds.find((it) => it.name === kind).summary]);
    return [
      kind,
      kind === best[0] ? `${title} (recommended)` : title,
      kind === BY_HAND ? about : `${about} (${kind})`,
    ];
  };
  const others = kinds.map((kind) => kind.name).filter((kind) => !best.includes(kind));
  return [
    options("What should be made of it?", best.map(option), chosen, set),
    folded("Other kinds", options("Other kinds", others.map(option), chosen, set)),
  ];
}

export function CreatePage() {
  const [file, setFile] = useState(/** @type {File | null} */ (null));
  const [name, setName] = useStateOf(file ? nameFor(file) : "", [file]);
  const [sent, setSent] = useState(0);
  const action = useAction();
  const isExport = /\.npz$/i.test(file?.name ?? "");
  const review = useReview(isExport ? null : file, "v1/inspect", false);
  const kinds = useLoad((signal) => get("v1/kinds", {}, signal), []).data?.kinds ?? [];
  const best = review.answer
    ? recommended(review.answer, [...review.roles.values()].includes("text"))
    : [];
  const [kind, setKind] = useStateOf(best[0], [file, String(best)]);
  const objection = useObjection(review, "v1/inspect", kind && kind !== BY_HAND && { kind });
  // A model whose upload got no reply, so that a second try goes on with it.
  const created = useRef("");

  async function start() {
    const body = { name: name.trim(), kind: kind === BY_HAND ? "perceptron" : kind };
    const path = modelPath(body.name);
    if (created.current !== JSON.stringify(body)) await change("POST", "v1/models", { body });
    created.current = JSON.stringify(body);
    try {
      const sending = { body: file ?? undefined, options: review.options, onProgress: setSent };
      await change("POST", `${path}/${kind === BY_HAND ? "pool" : "train"}`, sending);
    } catch (error) {
      if (!refused(error)) throw error;
      await change("DELETE", path).then(
        () => Object.assign(created, { current: "" }),
        () => {},
      );
      throw error;
    }
    location.hash = `#/models/${body.name}/${kind === BY_HAND ? "label" : "training"}`;
  }

  async function restore() {
    const sending = {
      body: file ?? undefined,
      options: { name: name.trim() },
      onProgress: setSent,
    };
    location.hash = `#/models/${(await change("POST", "v1/models/import", sending)).name}`;
  }

  const ending = (text, work, ready) => [
    h("div.short-field", {}, field("Name", input(name, setName, { autocomplete: "off" }))),
    h(
      "div.row",
      { "aria-busy": objection.busy },
      ready && button(action, text, work, "primary"),
      uploadProgress(action, sent),
    ),
    outcome(action),
  ];
  return [
    h("h1", {}, "New model"),
    during(
      action,
      h(Dropzone, {
        invitation: "Drop a file of texts or numbers, or an exported model",
        onFile: setFile,
      }),
      review.file && reviewCard(review),
    ),
    isExport &&
      card(file?.name, row(note("This is an exported model.")), ending("Import", restore, true)),
    review.report &&
      review.answer &&
      card(
        null,
        kindOptions(kinds, best, kind, setKind),
        objection.shown,
        ending(kind === BY_HAND ? "Start labelling" : "Train", start, objection.ready),
      ),
  ];
}
