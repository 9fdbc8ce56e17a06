// Giving the right label, labels or amounts, by mouse or keyboard.
import { useLayoutEffect, useRef } from "preact/hooks";
import { h, isRepeat, note, row, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useStateOf, useView } from "../lib/hooks.js";
import { button, field, input } from "./controls.js";

const MOST_SHOWN = 9;
const TYPO = 0.75;
const plain = format.labelKey;

/** The share of their pairs of letters that two names have in common. */
function likeness(one, other) {
  const [a, b] = [one, other].map(
    (name) => new Set([...plain(name)].map((_, at, all) => `${all[at - 1]}${all[at]}`)),
  );
  return (2 * a.intersection(b).size) / (a.size + b.size);
}

/** Labels that have every typed word, or else nearly that name. The same name comes first, and then the likeliest. */
function matching(labels, typed) {
  const words = plain(typed).split(" ");
  const found = labels.filter((label) => words.every((word) => plain(label).includes(word)));
  if (!found.length) return labels.filter((label) => likeness(label, typed) >= TYPO);
  const same = (label) => Number(plain(label) === plain(typed));
  return found.toSorted((a, b) => same(b) - same(a));
}

/**
 * @typedef {object} Picking
 * @property {unknown} subject What is being answered. Typed text goes when it changes.
 * @property {Action} action
 * @property {(answer: unknown) => Outcome} onAnswer
 * @property {unknown} [current] The answer so far.
 * @property {Json[]} [top] The likeliest labels, each with its probability.
 * @property {Record<string, () => Outcome>} [keys] Work for more keys, while nothing is typed.
 */

function useFocus(wanted) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (wanted) ref.current?.focus({ preventScroll: true });
  }, [wanted]);
  return ref;
}

/** @param {Picking & {several: boolean}} props */
function LabelPicker({ subject, action, onAnswer, current, top = [], keys, several }) {
  const { version, colorOf } = useView();
  const [typed, setTyped] = useStateOf("", [subject]);
  const [chosen, setChosen] = useStateOf(several ? [current ?? []].flat() : [], [subject]);
  const ref = useFocus(keys && subject);
  const likely = new Map(top.map((entry) => [entry.label, entry.probability]));
  const labels = [...new Set([...likely.keys(), ...(version?.labels ?? [])])];
  const found = matching(labels, typed);
  const fresh =
    typed.trim() && plain(found[0] ?? "") !== plain(typed)
      ? [format.typedLabel(typed.trim(), labels)]
      : [];
  const shown = [...new Set([...found.slice(0, MOST_SHOWN), ...fresh, ...chosen])];
  // Digits are needed for typing where labels start with one.
  const numbered =
    !typed && labels.length > 0 && !labels.some((label) => /^\d/.test(String(label)));

  function pick(label) {
    if (!several) return action.run(() => onAnswer(label).finally(() => setTyped("")));
    setChosen(
      chosen.includes(label) && !typed
        ? chosen.filter((it) => it !== label)
        : [...new Set([...chosen, label])],
    );
    setTyped("");
  }

  function workFor({ key, shiftKey }) {
    if (key === "Enter" && shiftKey && fresh.length) return () => pick(fresh[0]);
    if (key === "Enter" && several && !typed) return () => action.run(() => onAnswer(chosen));
    const place = key === "Enter" ? 0 : numbered && /^[1-9]$/.test(key) ? Number(key) - 1 : -1;
    if (place in shown && (typed || top.length || key !== "Enter")) return () => pick(shown[place]);
    return !typed && keys?.[key] ? () => action.run(keys[key]) : null;
  }

  function onKeyDown(event) {
    const work =
      event.isComposing || event.altKey || event.ctrlKey || event.metaKey ? null : workFor(event);
    if (!work) return;
    event.preventDefault();
    if (!event.repeat) work();
  }

  const choice = (label, place) =>
    h(
      "button.label",
      {
        type: "button",
        "aria-disabled": action.busy,
        "aria-pressed": several ? chosen.includes(label) : undefined,
        onClick: (event) => isRepeat(event) || pick(label),
      },
      numbered && place < MOST_SHOWN && h("kbd", { "aria-hidden": true }, place + 1),
      labels.includes(label) ? swatch(colorOf(label)) : "New label: ",
      h("bdi", {}, format.label(label)),
      labels.length > 1 &&
        likely.get(label) != null &&
        h("small", { "aria-hidden": true }, format.percent(likely.get(label))),
    );
  const name = labels.length ? "Find a label, or type a new one" : "Type a label";
  const enter = several
    ? "Enter adds the first match, and saves when nothing is typed."
    : "Enter takes the first.";
  return [
    input(typed, setTyped, {
      ref,
      onKeyDown,
      placeholder: name,
      "aria-label": name,
      autocomplete: "off",
    }),
    h("div.labels", {}, shown.map(choice)),
    several &&
      row(
        button(
          action,
          chosen.length ? "Save these labels" : "Save with no label",
          () => onAnswer(chosen),
          "primary",
        ),
      ),
    note(
      found.length > MOST_SHOWN && `Type to find any of ${format.count(found.length, "label")}. `,
      enter,
      found.length > 0 && fresh.length > 0 && " Shift and Enter make the new label.",
    ),
  ];
}

/** @param {Picking} props */
function TargetPicker({ subject, action, onAnswer, keys }) {
  const names = useView().version?.columns.targets ?? ["target"];
  const [typed, setTyped] = useStateOf(
    names.map(() => ""),
    [subject],
  );
  const ref = useFocus(keys && subject);
  const onSubmit = (event) => {
    event.preventDefault();
    action.run(() =>
      onAnswer(Object.fromEntries(names.map((name, at) => [name, Number(typed[at])]))),
    );
  };
  const onKeyDown = ({ key, repeat }) =>
    !repeat && !typed.join("") && keys?.[key] && action.run(keys[key]);
  const amount = (name, at) => {
    const attributes = {
      type: "number",
      step: "any",
      required: true,
      onKeyDown,
      ref: at ? undefined : ref,
    };
    return field(
      name,
      input(typed[at], (text) => setTyped(typed.with(at, text)), attributes),
    );
  };
  const save = h("button.primary", { "aria-disabled": action.busy }, "Save");
  return h("form.stack", { onSubmit }, h("div.fields", {}, names.map(amount)), row(save));
}

/** @param {string | null} type @param {Picking} props */
export const answerPicker = (type, props) =>
  type === "target"
    ? h(TargetPicker, props)
    : h(LabelPicker, { ...props, several: type === "labels" });
