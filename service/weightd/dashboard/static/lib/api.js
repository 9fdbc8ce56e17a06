// The public API. Paths are relative, so the page also works under a proxy's prefix.
import { askForKey, storedKey } from "./key.js";

const RETRY_DELAYS = [300, 1500];

export class Refusal extends Error {
  /**
   * For a change that may have been made: asks again under its key.
   * @type {(() => Promise<Json>) | undefined}
   */
  repeat;

  /** @param {string} message @param {number} status 0 if there was no reply. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Whether the service has surely not acted. */
export const refused = (error, status) =>
  error instanceof Refusal &&
  (status ? error.status === status : error.status >= 400 && error.status < 500);

export const token = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const sleep = (delay) => new Promise((resolve) => setTimeout(resolve, delay));
export const modelPath = (name) => `v1/models/${encodeURIComponent(name)}`;
export const isOpen = (run) => run?.state === "queued" || run?.state === "running";

function addressOf(path, options = {}) {
  const pairs = Object.entries(options).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, String(one)]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/**
 * Not by `fetch`, which cannot tell the progress of an upload.
 * @param {string} method @param {string} address @param {Json} headers @param {Sending} sending
 * @returns {Promise<{status: number, response: Blob}>}
 */
function exchange(method, address, headers, { body, signal, onProgress }) {
  signal?.throwIfAborted();
  const request = Object.assign(new XMLHttpRequest(), { responseType: "blob" });
  request.open(method, address);
  const type = body instanceof Blob ? "application/octet-stream" : body && "application/json";
  for (const [name, value] of Object.entries({ ...headers, "Content-Type": type })) {
    if (value) request.setRequestHeader(name, value);
  }
  request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
  signal?.addEventListener("abort", () => request.abort());
  request.send(body instanceof Blob ? body : body && JSON.stringify(body));
  return new Promise((resolve) => request.addEventListener("loadend", () => resolve(request)));
}

/** @param {string} method @param {string} path @param {Sending} sending @param {string} [once] */
async function send(method, path, sending, once) {
  for (const delays = [...RETRY_DELAYS]; ;) {
    const key = storedKey();
    const headers = { Authorization: key && `Bearer ${key}`, "Idempotency-Key": once };
    const address = addressOf(path, sending.options);
    const { status, response } = await exchange(method, address, headers, sending);
    if (status >= 200 && status < 300) return response;
    if ([0, 502, 503, 504].includes(status) && delays.length) {
      await sleep(delays.shift());
      continue;
    }
    const { detail } = await parsed(response).catch(() => ({
      detail: status
        ? `The service answered ${status}.`
        : "The service does not answer. Try again.",
    }));
    const reason = key ? detail : "This service needs a key. It is kept until this tab closes.";
    if (status === 401 && (storedKey() !== key || (await askForKey(reason)))) continue;
    throw new Refusal(detail, status);
  }
}

/** @param {Blob} content @returns {Promise<Json>} */
const parsed = async (content) => JSON.parse((await content.text()) || "{}");

/** @param {string} path @param {Json} [options] @param {AbortSignal} [signal] */
export const get = async (path, options, signal) =>
  parsed(await send("GET", path, { options, signal }));

/** A call that takes data and changes nothing. @param {string} path @param {Sending} sending */
export const query = async (path, sending) => parsed(await send("POST", path, sending));

/** The last change, if it is unknown whether the service made it. */
let unsettled = { call: "", key: "" };

/**
 * Asking again for a change that got no reply repeats its key, so that it acts once.
 * @param {string} method @param {string} path @param {Sending} [sending]
 */
export async function change(method, path, sending = {}) {
  const { body, options } = sending;
  const content = body instanceof File ? [body.name, body.size, body.lastModified] : body;
  const call = JSON.stringify([method, path, options, content]);
  if (unsettled.call !== call) unsettled = { call, key: token() };
  const own = unsettled;
  try {
    const reply = await parsed(await send(method, path, sending, own.key));
    own.call = "";
    return reply;
  } catch (error) {
    if (refused(error)) own.call = "";
    else if (error instanceof Refusal)
      error.repeat = () => send(method, path, sending, own.key).then(parsed);
    throw error;
  }
}

/** A change's reply, once the run that it needs has succeeded. @param {Json} reply */
export async function finished(reply) {
  let run = reply.run?.state ? reply.run : reply;
  while (isOpen(run)) run = await get(`v1/runs/${run.id}`, { wait: 20 });
  if (run.state === "failed" || run.state === "cancelled") {
    throw new Error(run.error ?? "Someone cancelled it.");
  }
  return reply;
}

/** A reply that a trainer works out. @param {string} path @param {Json} options */
export async function analysis(path, options, signal) {
  for (let run; ;) {
    const reply = await get(path, { ...options, wait: 20, run }, signal);
    if (!reply.state) return reply;
    run = reply.id;
  }
}

/** Every entry of a paged list. @returns {Promise<Json[]>} */
export async function all(path, key, options, signal) {
  for (const entries = []; ;) {
    const page = await get(path, { ...options, limit: 10000, offset: entries.length }, signal);
    entries.push(...page[key]);
    if (!page[key].length || entries.length >= page.total) return entries;
  }
}

/** The last entries of a paged list, newest first. @returns {Promise<Json[]>} */
export async function newest(path, key, limit, signal) {
  let page = await get(path, { limit }, signal);
  if (page.total > limit) page = await get(path, { limit, offset: page.total - limit }, signal);
  return page[key].reverse();
}

/** Not by a plain link, which could not carry the key. */
export async function download(path, options, name) {
  const href = URL.createObjectURL(await send("GET", path, { options }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
