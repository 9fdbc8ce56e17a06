// State that depends on the service. No view handles a reply's timing by itself.
import { createContext } from "preact";
import { useContext, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { sleep } from "./api.js";

export const ViewContext = createContext(/** @type {View | null} */ (null));
export const useView = () => /** @type {View} */ (useContext(ViewContext));
export const useTrained = () => /** @type {TrainedView} */ (useContext(ViewContext));

const asError = (thrown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

/**
 * What `work` gives for its `subject`. A reply for an earlier subject is never shown.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @param {unknown[]} subject
 * @param {object} [timing]
 * @param {unknown[]} [timing.again] Load again when these change, with the old data still shown.
 * @param {(data?: T) => number} [timing.every] The milliseconds until the next load.
 * @param {number} [timing.pause] Wait for typing to end.
 * @returns {Loading<T>}
 */
export function useLoad(work, subject, { again = [], every, pause = 0 } = {}) {
  const [reloads, setReloads] = useState(0);
  const about = useMemo(() => Symbol(), subject);
  const turn = useMemo(() => Symbol(), [about, reloads, ...again]);
  const [state, setState] = useState(
    /** @type {{about?: symbol, turn?: symbol, data?: T, error?: Error}} */ ({}),
  );

  async function load(signal) {
    if (pause) await sleep(pause);
    for (let data; !signal.aborted;) {
      let error;
      try {
        data = await work(signal);
      } catch (thrown) {
        error = asError(thrown);
      }
      if (signal.aborted) return;
      setState({ about, turn, data, error });
      if (!every) return;
      do await sleep(every(data));
      while (document.hidden);
    }
  }

  useLayoutEffect(() => {
    const visit = new AbortController();
    load(visit.signal);
    return () => visit.abort();
  }, [turn]);
  const { data, error } = state.about === about ? state : {};
  return { data, error, busy: state.turn !== turn, reload: () => setReloads((n) => n + 1) };
}

/** Work that a person starts. While it goes on, more is ignored. @returns {Action} */
export function useAction() {
  const [state, setState] = useState(/** @type {Omit<Action, "run">} */ ({ busy: false }));
  const running = useRef(false);
  async function run(work) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      setState({ busy: false, message: await work() });
    } catch (thrown) {
      setState({ busy: false, error: asError(thrown) });
    }
    running.current = false;
  }
  return { ...state, run };
}

const drafts = new Map();

/**
 * State of one model that outlives a change of tab.
 * @template T @param {string} name @param {T} initial @returns {[T, (value: T) => void]}
 */
export function useDraft(name, initial) {
  const key = `${useView().model.id} ${name}`;
  const [, redraw] = useState({});
  const set = (value) => {
    drafts.set(key, value);
    redraw({});
  };
  return [drafts.has(key) ? drafts.get(key) : initial, set];
}

/**
 * State that goes back to `initial` when its subject changes.
 * @template T @param {T} initial @param {unknown[]} subject @returns {[T, (value: T) => void]}
 */
export function useStateOf(initial, subject) {
  const about = useMemo(() => Symbol(), subject);
  const [state, setState] = useState({ about, value: initial });
  return [state.about === about ? state.value : initial, (value) => setState({ about, value })];
}

/** A count that rises with each such event of the window. */
export function useEvent(type) {
  const [count, setCount] = useState(0);
  useLayoutEffect(() => {
    const listener = () => setCount((n) => n + 1);
    addEventListener(type, listener);
    return () => removeEventListener(type, listener);
  }, [type]);
  return count;
}
