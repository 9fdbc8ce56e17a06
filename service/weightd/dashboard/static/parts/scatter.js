// Points in a plane, on uPlot's axes.
import { useMemo, useRef } from "preact/hooks";
import { extent } from "../lib/colors.js";
import { h } from "../lib/dom.js";
import { useStateOf, useView } from "../lib/hooks.js";
import { themed } from "../lib/theme.js";
import { axis, Chart } from "./chart.js";

function padded(values) {
  const [low, high] = extent(values);
  const margin = 0.1 * (high - low) || 1;
  return [low - margin, high + margin];
}

/** Options and data for a chart that `paint` fills. It gets the context and `at(x, y)`. */
export function plane(names, ranges, paint, hooks = {}) {
  const draw = (plot) => {
    plot.ctx.save();
    const { left, top, width, height } = plot.bbox;
    plot.ctx.beginPath();
    plot.ctx.rect(left, top, width, height);
    plot.ctx.clip();
    paint(plot.ctx, (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)], plot);
    plot.ctx.restore();
  };
  const options = {
    scales: { x: { time: false, range: ranges[0] }, y: { range: ranges[1] } },
    axes: [axis({ label: names[0], size: 32 }), axis({ label: names[1], size: 66 })],
    series: [{}, { paths: () => null, points: { show: false } }],
    legend: { show: false },
    cursor: { drag: { x: true, y: true, setScale: false }, points: { show: false } },
    hooks: { draw: [draw], ...hooks },
  };
  return [options, ranges];
}

/** @param {CanvasRenderingContext2D} context @param {number[]} place */
export function dot(context, [x, y], radius, color) {
  context.fillStyle = color;
  context.beginPath();
  context.arc(x, y, radius * devicePixelRatio, 0, 2 * Math.PI);
  context.fill();
}

/** Writes centred texts inside the canvas, and moves each down until it covers no earlier one. */
function writer(context) {
  const written = [];
  const height = 13 * devicePixelRatio;
  return (text, wanted, y) => {
    const half = context.measureText(text).width / 2 + 2;
    const x = Math.max(half, Math.min(wanted, context.canvas.width - half));
    const covers = (other) =>
      Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < height;
    while (written.some(covers)) y += 2;
    written.push({ x, y, half });
    context.fillText(text, x, y);
  };
}

const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -20, ArrowDown: 20 };

/**
 * A click or Enter opens a point's row. As `arrows`, points are named and start at the origin.
 * Each of `guides` is a line's two ends.
 * @param {{name: string, axes: string[], points: Point[], arrows?: boolean, guides?: number[][][]}} props
 */
export function Scatter({ name, axes, points, arrows, guides = [] }) {
  const { showRows } = useView();
  const ordered = useMemo(() => points.toSorted((a, b) => a.x - b.x), [points]);
  const [chosen, choose] = useStateOf(-1, [points]);
  const shown = useRef(/** @type {Json | null} */ (null));
  const point = ordered[chosen];

  function paint(context, at, plot) {
    shown.current = plot;
    context.font = `${12 * devicePixelRatio}px system-ui`;
    context.textAlign = "center";
    const [write, muted, against] = [writer(context), themed("--muted")(), themed("--against")()];
    for (const ends of guides) {
      Object.assign(context, { strokeStyle: muted, lineWidth: 1.5 * devicePixelRatio }).beginPath();
      for (const end of ends) context.lineTo(...at(...end));
      context.stroke();
    }
    for (const { x, y, color, name, novel } of points) {
      const [left, top] = at(x, y);
      context.globalAlpha = 0.8;
      dot(context, [left, top], novel ? 4.5 : 3, color);
      // The outline keeps dark points visible on the dark theme.
      context.strokeStyle = novel ? against : muted;
      context.lineWidth = (novel ? 2 : 0.6) * devicePixelRatio;
      if (arrows) context.lineTo(...at(0, 0));
      context.stroke();
      if (!arrows) continue;
      Object.assign(context, { globalAlpha: 1, fillStyle: themed("--text")() });
      write(name.slice(0, 24), left, top + (y < 0 ? 19 : -9) * devicePixelRatio);
    }
  }

  function chooseNearest(plot) {
    const { left, top } = plot.cursor;
    const gaps = ordered.map(({ x, y }) =>
      Math.hypot(plot.valToPos(x, "x") - left, plot.valToPos(y, "y") - top),
    );
    if (left >= 0) choose(gaps.indexOf(Math.min(...gaps)));
  }

  const open = () => point?.row != null && showRows(point.name, { number: point.row });
  function onKeyDown(event) {
    if (event.target !== event.currentTarget) return;
    if (event.key !== "Enter" && !STEPS[event.key]) return;
    event.preventDefault();
    if (event.key === "Enter") return open();
    const place = Math.min(Math.max(chosen + STEPS[event.key], 0), ordered.length - 1);
    const [plot, { x, y }] = [shown.current, ordered[place]];
    plot?.setCursor({ left: plot.valToPos(x, "x"), top: plot.valToPos(y, "y") });
    choose(place);
  }

  const ranges = ["x", "y"].map((side) =>
    padded([
      arrows ? 0 : NaN,
      ...points.map((it) => it[side]),
      ...guides.flat().map((end) => end["xy".indexOf(side)]),
    ]),
  );
  const build = (zoom) => plane(axes, zoom ?? ranges, paint, { setCursor: [chooseNearest] });
  const help = "Point or use the arrow keys to choose. Drag to zoom.";
  return h(
    "div.stack",
    { tabindex: 0, role: "application", "aria-label": name, onKeyDown },
    h(Chart, { key: String(axes), name, height: 380, subject: [points], build, onPick: open }),
    h("p.note.readout", { role: "status" }, point?.name ?? help),
  );
}
