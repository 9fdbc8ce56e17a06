// Points in a plane, on uPlot's axes.
import { extent } from "../lib/colors.js";
import { h } from "../lib/dom.js";
import { themed } from "../lib/theme.js";
import { axis, chart } from "./chart.js";

function padded(values) {
  const [low, high] = extent(values);
  const margin = 0.1 * (high - low) || 1;
  return [low - margin, high + margin];
}

/** Options and data for a chart that `paint` fills. It gets the context and `at(x, y)`. */
export function plane(names, ranges, paint, hooks = {}) {
  const draw = (plot) => {
    plot.ctx.save();
    paint(plot.ctx, (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)], plot);
    plot.ctx.restore();
  };
  const options = {
    scales: { x: { time: false, range: ranges[0] }, y: { range: ranges[1] } },
    axes: [axis({ label: names[0], size: 32 }), axis({ label: names[1] })],
    series: [{}, { paths: () => null, points: { show: false } }],
    legend: { show: false },
    cursor: { drag: { x: false }, points: { show: false } },
    hooks: { draw: [draw], ...hooks },
  };
  return [options, ranges];
}

export function dot(context, [x, y], radius, color) {
  context.fillStyle = color;
  context.beginPath();
  context.arc(x, y, radius * devicePixelRatio, 0, 2 * Math.PI);
  context.fill();
}

/** Writes centred texts inside the canvas, and moves each down until it covers no earlier one. */
function writer(context) {
  const [written, height] = [[], 13 * devicePixelRatio];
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

/** Points have `x`, `y`, `color` and `name`. As `arrows` they are named and start at the origin. */
export function scatter(title, names, points, signal, arrows = false) {
  const readout = h("p.note.readout", {}, "Point at a mark to see what it is.");
  const paint = (context, at) => {
    context.font = `${12 * devicePixelRatio}px system-ui`;
    context.textAlign = "center";
    const write = writer(context);
    for (const { x, y, color, name } of points) {
      const [left, top] = at(x, y);
      context.globalAlpha = 0.75;
      dot(context, [left, top], 3.5, color);
      if (!arrows) continue;
      context.strokeStyle = color;
      context.lineWidth = devicePixelRatio;
      context.lineTo(...at(0, 0));
      context.stroke();
      context.globalAlpha = 1;
      context.fillStyle = themed("--text")();
      write(name.slice(0, 24), left, top + (y < 0 ? 19 : -9) * devicePixelRatio);
    }
  };
  const nameNearest = (plot) => {
    const { left, top } = plot.cursor;
    const gap = ({ x, y }) => Math.hypot(plot.valToPos(x, "x") - left, plot.valToPos(y, "y") - top);
    if (left >= 0 && points.length)
      readout.textContent = points.reduce((a, b) => (gap(b) < gap(a) ? b : a)).name;
  };
  const ranges = ["x", "y"].map((side) => padded([0, ...points.map((point) => point[side])]));
  return [
    chart(title, 380, signal).draw(...plane(names, ranges, paint, { setCursor: [nameNearest] })),
    readout,
  ];
}
