// The public API. Paths are relative, so the page also works under a proxy's prefix.
import { askForKey, storedKey } from "./key.js";

function queryOf(options = {}) {
  const pairs = Object.entries(options).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** `body` is a file or a JSON value. A refusal is thrown with the service's own words. */
export async function send(method, path, body, options) {
  const key = storedKey();
  const isFile = body instanceof Blob;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  const request = { method, headers, body: isFile ? body : body && JSON.stringify(body) };
  const response = await fetch(path + queryOf(options), request).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response;
  const { detail } = await response
    .json()
    .catch(() => ({ detail: `The service answered ${response.status}.` }));
  if (response.status === 401) {
    const reason = key ? detail : "This service needs a key. It is kept until this tab closes.";
    if (storedKey() !== key || (await askForKey(reason))) return send(method, path, body, options);
  }
  throw Object.assign(new Error(detail), { status: response.status });
}

export const get = async (path, options) => (await send("GET", path, null, options)).json();
export const post = async (path, body, options) => (await send("POST", path, body, options)).json();
export const modelPath = (name) => `v1/models/${encodeURIComponent(name)}`;

/** Every entry of a paged list. */
export async function all(path, key, options) {
  const entries = [];
  for (;;) {
    const page = await get(path, { ...options, limit: 10000, offset: entries.length });
    entries.push(...page[key]);
    if (!page[key].length || entries.length >= page.total) return entries;
  }
}

/** The last entries of a paged list, newest first. */
export async function newest(path, key, limit = 100) {
  let page = await get(path, { limit });
  if (page.total > limit) page = await get(path, { limit, offset: page.total - limit });
  return page[key].reverse();
}

/** A random sample of the stored rows, the same each time. */
export const storedRows = async (path, most) =>
  (await get(`${path}/examples`, { sample: most, seed: 0 })).examples;

/** Call `step` after `delay` ms, and again after as many as it returns, until `signal` fires. */
export async function poll(signal, delay, step) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (signal.aborted) return;
    if (!document.hidden) delay = await step();
  }
}

export const isOpen = (run) => run?.state === "queued" || run?.state === "running";
