// Each unit on a card: the strongest weights of a label, or what a category holds.
import { all, get } from "../lib/api.js";
import { distinct } from "../lib/colors.js";
import { card, h, note, swatch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { lineChart } from "../parts/chart.js";
import { bars, growing } from "../parts/figures.js";
import { columnRanges, unitDetails } from "../parts/unit.js";

const MOST_BARS = 12;

async function growth({ path, version, signal }) {
  const pointsOf = async (filter) =>
    (await get(`${path}/history`, { ...filter, max_points: 500 })).points;
  const lessons = (await pointsOf({ source: "update" })).filter(
    (point) => point.time >= version.created,
  );
  const points = [...(version.run ? await pointsOf({ run: version.run }) : []), ...lessons];
  const y = [0, ...points.map((point) => point.units).filter(Number.isFinite)];
  const line = { name: "Categories", color: distinct(0), x: [...y.keys()], y };
  return (
    y.length > 1 &&
    card(
      "Growth",
      lineChart("Growth", "Epochs, then lessons", signal, { height: 190 }).show([line]),
    )
  );
}

export async function unitsView(context) {
  const { path, colorOf } = context;
  const units = await all(`${path}/units`, "units", { terms: 10 });
  const ranges = columnRanges(units);
  const counted = units[0].hits != null;
  const name = (unit) =>
    counted ? `Unit ${unit.unit}` : format.label(unit.label ?? unit.target ?? `Unit ${unit.unit}`);
  const color = (unit) => (unit.label == null ? distinct(unit.unit) : colorOf(unit.label));
  const unitCard = (unit) =>
    card(
      null,
      h(
        "div.row.apart",
        {},
        h("h2", {}, swatch(color(unit)), name(unit)),
        counted && note(format.count(unit.hits, "row")),
      ),
      unitDetails(unit, ranges, colorOf),
    );
  if (!counted) return growing(h("div.grid"), units, 24, unitCard);
  units.sort((a, b) => b.hits - a.hits);
  const sizes = bars(
    units
      .slice(0, MOST_BARS)
      .map((unit) => ({ name: name(unit), value: unit.hits, color: color(unit) })),
  );
  const heading =
    units.length > MOST_BARS
      ? `The ${MOST_BARS} largest of ${format.number(units.length)}`
      : "Sizes";
  return [
    h("div.grid.wide", {}, card(heading, sizes), await growth(context)),
    growing(h("div.grid"), units, 24, unitCard),
  ];
}
