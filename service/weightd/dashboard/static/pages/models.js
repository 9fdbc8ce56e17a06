// The list of models.
import { all, get, isOpen, modelPath, newest, poll } from "../lib/api.js";
import { extent, within } from "../lib/colors.js";
import { badge, fill, h, note, outlet, svg } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { growing, tiles } from "../parts/figures.js";

const newModel = () => h("a.button.primary", { href: "#/new" }, "New model");

function sparkline(points) {
  const errors = points.map((point) => point.error).filter(Number.isFinite);
  const range = extent(errors);
  const line = errors.map(
    (error, i) => `${(100 * i) / (errors.length - 1)},${28 - 26 * within(range, error)}`,
  );
  const frame = {
    class: "spark",
    viewBox: "0 0 100 30",
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Error by epoch",
  };
  return svg(
    "svg",
    frame,
    errors.length > 1 && [
      svg("polygon", { points: `0,30 ${line.join(" ")} 100,30` }),
      svg("polyline", { points: line.join(" ") }),
    ],
  );
}

async function summary(name) {
  const path = modelPath(name);
  const [run] = await newest(`${path}/runs`, "runs", 1);
  const { active_version: active, changed } = await get(path);
  const state =
    (isOpen(run) || run?.state === "failed") && h("div", {}, badge(`run ${run.state}`, run.state));
  if (!active)
    return {
      run,
      content: [state, note(isOpen(run) ? "Training its first version." : "Not trained yet.")],
    };
  const version = await get(`${path}/versions/${active}`);
  const { points } = version.run
    ? await get(`${path}/history`, { run: version.run, max_points: 80 })
    : { points: [] };
  const facts = note(
    `Version ${active} · ${format.count(version.units, "unit")} · ${format.time(changed)}`,
  );
  return { run, content: [state, tiles(version.metrics, 2), sparkline(points), facts] };
}

function modelCard({ name, kind }, signal) {
  const body = outlet();
  const refresh = async () => {
    const { run, content } = await summary(name);
    if (isOpen(run)) setTimeout(() => signal.aborted || body.show(refresh), 1000);
    return content;
  };
  body.show(refresh);
  return h(
    "a.card.model",
    { href: `#/models/${name}` },
    h("div.row.apart", {}, h("h2", {}, name), badge(kind)),
    body,
  );
}

const welcome = () =>
  h(
    "section.card.welcome",
    {},
    h("img", { src: "dashboard/icon.svg", alt: "" }),
    h("h1", {}, "No models yet"),
    note("Create a model, drop a file of texts or numbers on it, and watch it learn."),
    newModel(),
    note(
      "For ready-made examples, start the service with ",
      h("code", {}, "weightd serve --demo"),
      ".",
    ),
  );

export async function modelsPage(signal) {
  let models = await all("v1/models", "models");
  const [page, list] = [h("div.stack"), h("div.stack")];
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter by name or kind",
    oninput: showList,
  });
  const heading = h(
    "div.row.apart",
    {},
    h("h1", {}, "Models"),
    h("div.row", {}, filter, newModel()),
  );

  function showList() {
    const found = models.filter(({ name, kind }) =>
      `${name} ${kind}`.toLowerCase().includes(filter.value.toLowerCase()),
    );
    fill(
      list,
      found.length
        ? growing(h("div.grid"), found, 24, (model) => modelCard(model, signal))
        : note("No model matches."),
    );
  }

  function show() {
    showList();
    if (!models.length || !page.contains(list))
      fill(page, models.length ? [heading, list] : welcome());
    return page;
  }

  const state = (entries) => String(entries.map(({ id, active_version }) => [id, active_version]));
  poll(signal, 5000, async () => {
    const latest = await all("v1/models", "models").catch(() => null);
    if (latest && state(latest) !== state(models)) {
      models = latest;
      show();
    }
    return latest ? 5000 : 60000;
  });
  return show();
}
