// The error around the trained weights, with the path that training took.
import { get } from "../lib/api.js";
import { channels, extent, within } from "../lib/colors.js";
import { card, fill, h, note } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { chart } from "../parts/chart.js";
import { choices, colorBar, table } from "../parts/figures.js";
import { dot, plane } from "../parts/scatter.js";

const PIXELS = 800;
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
      const share = Math.max(within(range, between(grid, (PIXELS - 1 - y) * step, x * step)), 0);
      image.data.set(colors[Math.round(Math.sqrt(share) * BANDS)], 4 * (y * PIXELS + x));
    }
  }
  const canvas = h("canvas", { width: PIXELS, height: PIXELS });
  canvas.getContext("2d").putImageData(image, 0, 0);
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

export async function landscapeView({ path, signal }) {
  const landscape = await get(`${path}/landscape`);
  const [picture, key] = [chart("Error landscape", Math.min(480, innerWidth), signal), h("div")];
  const names = landscape.explained.map(
    (share, i) => `Direction ${i + 1} (${format.percent(share)} of the path)`,
  );
  const measures = ["loss", "error"];

  function show(place) {
    const grid = landscape[measures[place]];
    const range = extent(grid.flat());
    const image = contours(grid, range);
    fill(key, colorBar(range, Math.sqrt));
    picture.draw(
      ...plane(names, [extent(landscape.x), extent(landscape.y)], (context, at, { bbox }) => {
        context.drawImage(image, bbox.left, bbox.top, bbox.width, bbox.height);
        drawPath(
          context,
          landscape.path.map(({ x, y }) => at(x, y)),
        );
      }),
    );
  }

  const about = `Measured on ${format.count(landscape.rows, "training row")}, in the plane through the trained weights in which training moved most.`;
  const steps = landscape.path.map(({ epoch, loss, error }) =>
    [epoch, loss, error].map(format.number),
  );
  return h(
    "div.beside",
    {},
    card(null, choices("Measure", measures.map(format.title), show), picture, key, note(about)),
    card("The path", h("div.tall", {}, table(["Epoch", "Loss", "Error"], steps))),
  );
}
