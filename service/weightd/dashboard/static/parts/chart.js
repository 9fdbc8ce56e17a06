// Charts, drawn by uPlot.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { themed } from "../lib/theme.js";

export function axis(options) {
  const line = { stroke: themed("--grid"), width: 1 };
  const values = (_, ticks) => ticks.map((tick) => (tick == null ? "" : format.number(tick)));
  const fonts = { font: "11px system-ui", labelFont: "12px system-ui" };
  return { stroke: themed("--muted"), grid: line, ticks: line, values, ...fonts, ...options };
}

/** An element whose `draw` replaces its chart. The chart follows the width and the theme. */
export function chart(name, height, signal) {
  const element = h("div.chart", { role: "group", "aria-label": name });
  const size = () => ({ width: element.clientWidth || 300, height });
  const resized = new ResizeObserver(() =>
    requestAnimationFrame(() => element.plot?.setSize(size())),
  );
  resized.observe(element);
  addEventListener("themechange", () => element.plot?.redraw(false, true), { signal });
  signal.addEventListener("abort", () => {
    resized.disconnect();
    element.plot?.destroy();
    element.plot = null;
  });
  element.draw = (options, data) => {
    if (signal.aborted) return element;
    element.plot?.destroy();
    element.plot = new uPlot({ ...size(), ...options }, data, element);
    return element;
  };
  return element;
}

const WHOLE_STEPS = Array.from(
  { length: 30 },
  (_, i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3),
);

/** `show` takes lines with a `name`, a `color`, `x` and `y`, and maybe `dashed`. */
export function lineChart(
  name,
  across,
  signal,
  { height = 230, tick = format.number, space = 70 } = {},
) {
  const element = chart(name, height, signal);
  let drawn;
  element.show = (lines, logarithmic = false) => {
    const drawable = (y) => (logarithmic ? y.map((value) => (value > 0 ? value : null)) : y);
    const data = uPlot.join(lines.map(({ x, y }) => [x, drawable(y)]));
    const layout = JSON.stringify([logarithmic, lines.map((line) => line.name)]);
    if (layout === drawn) element.plot?.setData(data);
    else element.draw(options(lines, logarithmic), data);
    drawn = layout;
    return element;
  };
  const last = (plot, series) => plot.data[series].findLast((value) => value != null);
  const options = (lines, logarithmic) => ({
    scales: { x: { time: false }, y: { distr: logarithmic ? 3 : 1 } },
    axes: [
      axis({ incrs: WHOLE_STEPS, size: 32, space, values: (_, ticks) => ticks.map(tick) }),
      axis({ size: 58 }),
    ],
    legend: { markers: { dash: (_, series) => (lines[series - 1]?.dashed ? "dotted" : "solid") } },
    series: [
      { label: across, value: (plot, value) => tick(value ?? last(plot, 0)) },
      ...lines.map(({ name, color, dashed }) => ({
        label: name,
        stroke: color,
        width: 2,
        dash: dashed ? [6, 5] : undefined,
        points: { space: 24, fill: color },
        value: (plot, value, series, place) =>
          format.number(place == null ? last(plot, series) : value),
      })),
    ],
  });
  return element;
}
