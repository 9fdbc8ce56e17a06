// The one table of stored rows: search, filters, paging and download, and changes to chosen rows.
import { useState } from "preact/hooks";
import { download, get } from "../lib/api.js";
import { badge, card, h, note, row } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useAction, useLoad, useStateOf, useView } from "../lib/hooks.js";
import { answerPicker } from "./answer-picker.js";
import { button, checkbox, link, loaded, outcome, search, select } from "./controls.js";
import { table } from "./figures.js";
import { useLessons } from "./lessons.js";
import { forget, rename, retire } from "./row-changes.js";

const PAGE = 20;
const MOST_COLUMNS = 10;
const MOST_CHOSEN = 10000;
/** @type {[string | undefined, string][]} */
const SOURCES = [
  [undefined, "All learned rows"],
  ["train", "Uploaded rows"],
  ["learn", "Taught rows"],
  ["pool", "Rows that wait for a label"],
  ["test", "The test set"],
];
const HEADINGS = { _number: "Row", _guess: "The model's answer" };

/** A search that finds no text is tried as an id, and a page past the end gives the last. */
async function pageOf(path, options, offset, signal) {
  const page = await get(`${path}/examples`, { ...options, limit: PAGE, offset }, signal);
  const { contains, ...others } = options;
  if (!page.total && contains) return pageOf(path, { ...others, id: contains.trim() }, 0, signal);
  if (page.examples.length || !page.total) return { ...page, options };
  return pageOf(path, options, Math.max(page.total - PAGE, 0), signal);
}

/** The answers first. Of many inputs, those in which the rows differ most. @param {Json[]} rows */
export function tellingColumns(rows, columns, most = MOST_COLUMNS) {
  const names = [...new Set(rows.flatMap(Object.keys))].filter((name) => name !== "_why");
  const first = ["_number", columns?.id, columns?.label, ...(columns?.targets ?? []), "_guess"];
  const inputs = names.filter((name) => !first.includes(name));
  const variety = new Map(
    inputs.map((name) => [
      name,
      new Set(rows.map((it) => it[name] || null)).size + Number(Boolean(rows[0][name])),
    ]),
  );
  const kept = inputs
    .toSorted((a, b) => (variety.get(b) ?? 0) - (variety.get(a) ?? 0))
    .slice(0, most);
  const shown = [
    ...first.filter((name) => names.includes(name)),
    ...inputs.filter((name) => kept.includes(name)),
  ];
  return { shown, hidden: names.length - shown.length };
}

/**
 * `filter` has options of `examples`. Those that it lacks are the person's to set.
 * @param {{filter: Json}} props
 */
export function Rows({ filter }) {
  const view = useView();
  const { path, model, version, stamp } = view;
  const [own, setOwn] = useState(/** @type {Json} */ ({}));
  const [whole, setWhole] = useState(false);
  /** @type {Json} */
  const options = { ...own, contains: own.contains || undefined, ...filter };
  const subject = JSON.stringify(options);
  const [offset, setOffset] = useStateOf(0, [subject]);
  const [chosen, setChosen] = useStateOf(/** @type {Json[]} */ ([]), [subject]);
  const [action, lessons] = [useAction(), useLessons()];
  const page = useLoad((signal) => pageOf(path, options, offset, signal), [subject], {
    again: [offset, stamp],
    pause: own.contains ? 200 : 0,
  });
  const set = (name) => (value) => setOwn({ ...own, [name]: value });
  const unlabelled = options.source === "pool" || "topic" in options;
  const isChosen = (it) => chosen.some((other) => other._number === it._number);
  const done = (message) => {
    if (message) setChosen([]);
    return message;
  };

  async function chooseAll(options) {
    setChosen((await get(`${path}/examples`, { ...options, limit: MOST_CHOSEN })).examples);
    return null;
  }

  /** @param {Json} page */
  function show({ examples, total, offset, options }) {
    if (!total) return note("No row matches.");
    const { shown, hidden } = tellingColumns(
      examples,
      version?.columns,
      whole ? Infinity : MOST_COLUMNS,
    );
    const box = (it) =>
      h("input", {
        type: "checkbox",
        "aria-label": `Choose row ${it._number}`,
        checked: isChosen(it),
        onChange: () =>
          setChosen(
            isChosen(it) ? chosen.filter((other) => other._number !== it._number) : [...chosen, it],
          ),
      });
    const text = (it, name) => (name === "_guess" ? format.answer : format.cell)(it[name]);
    const correction = (it) =>
      lessons.correctionOf(it._number) !== undefined &&
      badge(`now ${format.answer(lessons.correctionOf(it._number))}`, "succeeded");
    const cell = (it, name) =>
      name === "_number"
        ? h("span.brief", {}, it._number, " ", correction(it))
        : h(
            text(it, name).length > 40 ? (whole ? "bdi.long" : "bdi.long.cut") : "bdi.brief",
            {},
            text(it, name),
          );
    const headings = [
      h("span.unseen", {}, "Chosen"),
      ...shown.map((name) => (Object.hasOwn(HEADINGS, name) ? HEADINGS[name] : name)),
    ];
    const turn = (text, to) =>
      to > -PAGE && to < total && link(text, () => setOffset(Math.max(to, 0)), "plain");
    return [
      h(
        "div.tall",
        {},
        table(
          "Rows",
          headings,
          examples.map((it) => [box(it), ...shown.map((name) => cell(it, name))]),
        ),
      ),
      row(
        note(
          `${Math.min(offset + 1, total)} to ${offset + examples.length} of ${format.count(total, "row")}`,
        ),
        turn("Previous", offset - PAGE),
        turn("Next", offset + PAGE),
        button(action, `Choose ${total > MOST_CHOSEN ? "the first 10,000" : "all"}`, () =>
          chooseAll(options),
        ),
        button(action, "Download", () =>
          download(`${path}/examples`, { ...options, format: "csv" }, `${model.name}.csv`),
        ),
        checkbox(
          hidden ? `Show ${format.count(hidden, "more column")}` : "Show everything",
          whole,
          setWhole,
        ),
      ),
    ];
  }

  const labels = version?.labels ?? [];
  const label = labels.find((it) => it === options.label);
  const anyLabel = /** @type {[unknown, string][]} */ ([
    [undefined, "Any label"],
    ...labels.map((it) => [it, format.label(it)]),
  ]);
  const onAnswer = async (answer) => done(await lessons.teach(chosen, answer));
  return [
    row(
      search("Search the rows", own.contains ?? "", set("contains")),
      !Object.keys(filter).length &&
        select(SOURCES, own.source, (source) => setOwn({ contains: own.contains, source }), {
          "aria-label": "Which rows",
        }),
      labels.length > 0 &&
        !unlabelled &&
        !("label" in filter) &&
        select(anyLabel, own.label, set("label"), { "aria-label": "Label" }),
      label !== undefined && [
        button(action, "Rename or merge", async () => {
          const message = await rename(view, label);
          if (message) setOwn({ ...own, label: undefined });
          return message;
        }),
        button(action, "Retire", () => retire(view, label), "danger"),
      ],
    ),
    loaded(page, show),
    chosen.length > 0 &&
      card(
        `${format.count(chosen.length, "row")} chosen`,
        lessons.type &&
          options.source !== "test" && [
            !unlabelled &&
              note("A correction is stored as a taught row, and overrules the earlier one."),
            lessons.type === "labels" &&
              chosen.length > 1 &&
              note("The labels that you save replace all that these rows have."),
            answerPicker(lessons.type, {
              subject: chosen,
              action: lessons.action,
              onAnswer,
              current: chosen.length === 1 ? chosen[0][version?.columns.label ?? ""] : null,
            }),
          ],
        row(
          link("Choose none", () => setChosen([]), "plain"),
          button(
            action,
            "Forget",
            async () =>
              done(
                await forget(
                  view,
                  chosen.map((it) => it._number),
                ),
              ),
            "danger",
          ),
        ),
      ),
    outcome(action),
    lessons.status(),
  ];
}
