// The error around the trained weights, with the path that training took.
import { useMemo, useState } from "preact/hooks";
import { get } from "../lib/api.js";
import { channels, extent, within } from "../lib/colors.js";
import { card, h, note } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useLoad, useTrained } from "../lib/hooks.js";
import { Chart } from "../parts/chart.js";
import { choices, loaded } from "../parts/controls.js";
import { colorBar, table } from "../parts/figures.js";
import { dot, plane } from "../parts/scatter.js";

const PIXELS = 500;
const BANDS = 18;

/** The grid's value at a place given in cells. */
function between(grid, row, col) {
  const [r, c] = [row, col].map((place) => Math.min(Math.floor(place), grid.length - 2));
  const along = (cells) => cells[c] + (cells[c + 1] - cells[c]) * (col - c);
  return along(grid[r]) + (along(grid[r + 1]) - along(grid[r])) * (row - r);
}

/** Filled contours. The square root spends more of them near the bottom. */
function contours(grid, range) {
  const [image, step] = [new ImageData(PIXELS, PIXELS), (grid.length - 1) / (PIXELS - 1)];
  const colors = Array.from({ length: BANDS + 1 }, (_, band) => [...channels(band / BANDS), 255]);
  for (let y = 0; y < PIXELS; y++) {
    for (let x = 0; x < PIXELS; x++) {
      const share = within(range, between(grid, (PIXELS - 1 - y) * step, x * step));
      image.data.set(colors[Math.round(Math.sqrt(share) * BANDS)], 4 * (y * PIXELS + x));
    }
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: PIXELS, height: PIXELS });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

function drawPath(context, places) {
  Object.assign(context, {
    strokeStyle: "#fff",
    lineWidth: 2 * devicePixelRatio,
    font: `600 ${12 * devicePixelRatio}px system-ui`,
  });
  context.beginPath();
  for (const place of places) context.lineTo(...place);
  context.stroke();
  for (const place of places) dot(context, place, 3, "#fff");
  for (const [text, [x, y]] of [
    ["start", places[0]],
    ["trained", places.at(-1)],
  ]) {
    dot(context, [x, y], 6, text === "start" ? "#fff" : "#ff5470");
    context.fillStyle = "#fff";
    context.textAlign = "center";
    context.fillText(text, x, y - 14 * devicePixelRatio);
  }
}

function Landscape({ landscape }) {
  const [measure, setMeasure] = useState("Loss");
  const grid = landscape[measure.toLowerCase()];
  const range = extent(grid.flat());
  const image = useMemo(() => contours(grid, range), [grid]);
  const names = landscape.explained.map(
    (share, i) => `Direction ${i + 1} (${format.percent(share)} of the path)`,
  );
  const [x, y] = [extent(landscape.x), extent(landscape.y)];
  function paint(context, at) {
    const [[left, top], [right, bottom]] = [at(x[0], y[1]), at(x[1], y[0])];
    context.drawImage(image, left, top, right - left, bottom - top);
    drawPath(
      context,
      landscape.path.map((step) => at(step.x, step.y)),
    );
  }
  const build = (zoom) => plane(names, zoom ?? [x, y], paint);
  const about = `Measured on a sample of ${format.count(landscape.rows, "training row")}, in the plane through the trained weights in which training moved most.`;
  const steps = landscape.path.map(({ epoch, loss, error }) =>
    [epoch, loss, error].map(format.number),
  );
  return h(
    "div.beside",
    {},
    card(
      null,
      choices("Measure", ["Loss", "Error"], measure, setMeasure),
      h(Chart, {
        name: "Error landscape",
        height: Math.min(480, innerWidth),
        subject: [image],
        build,
      }),
      colorBar(range, Math.sqrt),
      note(about),
    ),
    card("The path", h("div.tall", {}, table("The path", ["Epoch", "Loss", "Error"], steps))),
  );
}

export function LandscapeView() {
  const { path, version } = useTrained();
  const loading = useLoad((signal) => get(`${path}/landscape`, {}, signal), [version.version]);
  return loaded(loading, (landscape) => h(Landscape, { landscape }));
}
