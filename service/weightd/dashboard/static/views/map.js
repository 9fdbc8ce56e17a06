// A map's layers, clusters and columns, the chosen unit, and where a row lands.
import { useMemo, useState } from "preact/hooks";
import { all, get } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { card, h, note, row, stack } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useDraft, useLoad, useStateOf, useTrained } from "../lib/hooks.js";
import { answer, predict } from "../parts/answer.js";
import { choices, Growing, link, loaded, select } from "../parts/controls.js";
import { Lattice } from "../parts/lattice.js";
import { clusterColor, countLayer, gradedLayer, layersOf } from "../parts/map-layers.js";
import { RowForm, typedRow } from "../parts/row-form.js";
import { columnRanges, groupCard, groupName, TELLING_COLUMNS, unitDetails } from "../parts/unit.js";

const ZOOMS = { Whole: 1, "2×": 2, "4×": 4 };
const [UNUSUAL, NEARNESS] = ["Unusual rows", "Nearness"];

function Planes({ units, ranges, hexagonal, add }) {
  const { numbers } = useTrained().version.columns;
  const others = numbers.filter((name) => !ranges.has(name));
  const layers = useMemo(
    () =>
      [...ranges.keys()].map((name) => [name, gradedLayer(units, (unit) => unit.prototype[name])]),
    [ranges],
  );
  /** @param {Json[]} entry */
  const plane = ([name, layer]) =>
    h(
      "figure",
      { key: name },
      h("figcaption", {}, name),
      h(Lattice, { name: `The map by ${name}`, units, hexagonal, layer }),
      layer.key,
    );
  return card(
    "Each column across the map",
    others.length > 0 &&
      row(
        note(`These differ most, of ${format.count(numbers.length, "column")}.`),
        select(
          [
            [null, "Add a column…"],
            ...others.map((name) => /** @type {[string, string]} */ ([name, name])),
          ],
          null,
          add,
          { "aria-label": "Add a column" },
        ),
      ),
    h("div.planes", {}, layers.map(plane)),
  );
}

function Placing({ placed }) {
  const view = useTrained();
  const [typed, setTyped] = placed.form;
  return card(
    "Place a row",
    h(RowForm, { typed, setTyped }),
    loaded(placed, (result) => result && answer(result, view), ""),
  );
}

function Explorer({ units, clusters, addColumn }) {
  const view = useTrained();
  const { path, version, stamp, colorOf, showRows } = view;
  const form = useDraft("row", new Map());
  const cells = useMemo(() => typedRow(version.columns, form[0]), [form[0]]);
  const placed = useLoad(
    async (signal) => cells && predict(view, cells, { activity: true }, signal),
    [],
    { again: [cells, stamp], pause: cells ? 120 : 0 },
  );
  const { activity, unit: won } = placed.data ?? {};
  const [wanted, setLayer] = useStateOf(activity ? NEARNESS : "Clusters", [Boolean(activity)]);
  const [zoom, setZoom] = useState("Whole");
  const busiest = units.reduce((a, b) => (b.hits > a.hits ? b : a)).unit;
  const [number, choose] = useStateOf(won ?? busiest, [won]);
  const unusual = useLoad(
    async (signal) => (wanted === UNUSUAL ? get(`${path}/results`, { sample: 0 }, signal) : null),
    [wanted === UNUSUAL, stamp],
  );
  const ranges = useMemo(() => columnRanges(units), [units]);
  const layers = useMemo(() => {
    const novel = Map.groupBy(unusual.data?.results ?? [], (result) => result.unit);
    const some =
      unusual.data && unusual.data.novel > unusual.data.results.length
        ? "the most unusual of the"
        : "the";
    const about = unusual.data
      ? `Where ${some} ${format.count(unusual.data.novel, "unusual row")} land.`
      : "Looking for them…";
    const near =
      activity &&
      gradedLayer(
        units,
        ({ row, col }) => activity[row][col],
        "The row's distance from each unit. Bright is near, and its own unit is ringed in red.",
        true,
      );
    return {
      ...layersOf(units, clusters, view),
      [UNUSUAL]: countLayer(units, (unit) => novel.get(unit.unit)?.length ?? 0, distinct(3), about),
      ...(near && { [NEARNESS]: near }),
    };
  }, [units, clusters, activity, unusual.data, colorOf]);
  const [layer, chosen, hexagonal] = [
    layers[wanted],
    units[number],
    version.params.lattice === "hexagonal",
  ];
  const marks = [
    { unit: chosen, color: "#fff" },
    ...(won == null ? [] : [{ unit: units[won], color: "#ff5470" }]),
  ];
  const showCluster = (it) =>
    groupCard(it, clusterColor(it, version), colorOf, () =>
      showRows(groupName(it), { cluster: it.cluster }),
    );
  return [
    h(
      "div.beside",
      {},
      card(
        null,
        h(
          "div.row.apart",
          {},
          choices("Layer", Object.keys(layers), wanted, setLayer),
          choices("Zoom", Object.keys(ZOOMS), zoom, setZoom),
        ),
        h(Lattice, {
          name: "The map. Arrow keys choose a unit.",
          units,
          hexagonal,
          layer,
          marks,
          zoom: ZOOMS[zoom],
          onChoose: (unit) => choose(unit.unit),
        }),
        layer.key,
        row(
          note(layer.about),
          wanted === UNUSUAL && link("Show them", () => showRows(UNUSUAL, { novel: true })),
        ),
      ),
      stack(
        card(
          `Unit ${number}`,
          note(`In the cluster “${groupName(clusters[chosen.cluster] ?? {})}”`),
          unitDetails(chosen, ranges, colorOf),
          row(
            link(
              `Show ${format.count(chosen.hits, "row")}`,
              () => showRows(`Unit ${number}`, { unit: number }),
              "plain",
            ),
          ),
        ),
        h(Placing, { placed: { ...placed, form } }),
      ),
    ),
    h(Growing, {
      container: "div.grid",
      entries: clusters.toSorted((a, b) => b.size - a.size),
      size: 12,
      show: showCluster,
    }),
    ranges.size > 0 && h(Planes, { units, ranges, hexagonal, add: addColumn }),
  ];
}

export function MapView() {
  const {
    path,
    version: { version },
    stamp,
  } = useTrained();
  const [column, setColumns] = useStateOf(/** @type {string[]} */ ([]), [version]);
  const units = useLoad(
    (signal) =>
      all(
        `${path}/units`,
        "units",
        { version, terms: 6, columns: TELLING_COLUMNS, column },
        signal,
      ),
    [version],
    { again: [stamp, String(column)] },
  );
  const clusters = useLoad(
    (signal) => all(`${path}/clusters`, "clusters", { version }, signal),
    [version],
    { again: [stamp] },
  );
  const addColumn = (name) => setColumns([name, ...column]);
  return loaded(units, (units) =>
    loaded(clusters, (clusters) => h(Explorer, { units, clusters, addColumn })),
  );
}
