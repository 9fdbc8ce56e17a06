// Charts, drawn by uPlot.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { useEvent } from "../lib/hooks.js";
import { themed } from "../lib/theme.js";
import { link } from "./controls.js";

export function axis(options) {
  const line = { stroke: themed("--grid"), width: 1 };
  const values = (_, ticks) => ticks.map((tick) => (tick == null ? "" : format.number(tick)));
  const fonts = { font: "11px system-ui", labelFont: "12px system-ui" };
  return { stroke: themed("--muted"), grid: line, ticks: line, values, ...fonts, ...options };
}

/**
 * `build` gives uPlot's options and data for the ranges that a drag has zoomed to, if any. It is
 * called when `subject` changes, and the zoom outlives that.
 * @param {{name: string, height: number, subject: unknown[], build(zoom: number[][] | null): Json[], onPick?(plot: Json): void}} props
 */
export function Chart({ name, height, subject, build, onPick }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [zoom, setZoom] = useState(/** @type {number[][] | null} */ (null));
  const pick = useRef(onPick);
  pick.current = onPick;
  const theme = useEvent("themechange");
  const zoomIn = (plot) => {
    const { left, top, width, height } = plot.select;
    const x = [left, left + width].map((place) => plot.posToVal(place, "x"));
    const y = [top + height, top].map((place) => plot.posToVal(place, "y"));
    if (width > 4) setZoom([x, y]);
  };
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (ref.current);
    const [options, data] = build(zoom);
    const size = () => ({ width: element.clientWidth || 300, height });
    const hooks = { ...options.hooks, setSelect: [zoomIn] };
    const all = { series: [], ...options, ...size(), hooks };
    const plot = new uPlot(all, /** @type {never} */ (data), element);
    plot.over.addEventListener("click", () => pick.current?.(plot));
    const resized = new ResizeObserver(() => requestAnimationFrame(() => plot.setSize(size())));
    resized.observe(element);
    return () => {
      resized.disconnect();
      plot.destroy();
    };
  }, [zoom, theme, ...subject]);
  return [
    h("div.chart", { ref, role: "group", "aria-label": name }),
    zoom && link("Zoom out", () => setZoom(null), "more"),
  ];
}

const WHOLE_STEPS = Array.from(
  { length: 30 },
  (_, i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3),
);

const shareRange = (_, low, high) => [Math.max(low - 0.05, 0), Math.min(high + 0.05, 1)];

/** How the values along the bottom are written. */
const ACROSS = {
  count: { tick: format.number, axis: { incrs: WHOLE_STEPS } },
  share: { tick: format.percent, axis: {} },
  time: { tick: (seconds) => format.time(1000 * seconds), axis: { values: undefined } },
};

/**
 * @param {object} props
 * @param {string} props.name
 * @param {Line[]} props.lines
 * @param {string} props.across
 * @param {keyof typeof ACROSS} [props.scale]
 * @param {string[]} [props.names] What the places along the bottom stand for.
 * @param {boolean} [props.shares] Whether the values run from 0 to 1.
 * @param {boolean} [props.logarithmic]
 * @param {number[]} [props.span] The ends of the bottom axis, if not those of the lines.
 * @param {number} [props.mark] Where to draw an upright line.
 * @param {(x: number) => void} [props.onPick]
 */
export function LineChart(props) {
  const {
    name,
    lines,
    across,
    scale = "count",
    names,
    shares,
    logarithmic,
    mark,
    span,
    onPick,
  } = props;
  const tick = names ? (place) => names[place] ?? "" : ACROSS[scale].tick;
  const amount = shares ? format.percent : format.number;
  const drawable = (y) => (logarithmic ? y.map((value) => (value > 0 ? value : null)) : y);
  const usual = (plot, series) =>
    mark === undefined
      ? plot.data[series].findLast((value) => value != null)
      : plot.data[series][plot.data[0].indexOf(mark)];
  const drawMark = ({ ctx, bbox, valToPos }) => {
    ctx.fillStyle = themed("--text")();
    ctx.fillRect(valToPos(mark, "x", true) - 1, bbox.top, 2, bbox.height);
  };
  const ticks = (write) => (_, values) => values.map((it) => (it == null ? "" : write(it)));
  const build = (zoom) => [
    {
      scales: {
        x: { time: scale === "time", ...((zoom || span) && { range: zoom?.[0] ?? span }) },
        y: { distr: logarithmic ? 3 : 1, ...(shares && { range: shareRange }) },
      },
      cursor: { drag: { setScale: false } },
      axes: [
        axis({ size: 40, space: names ? 130 : 70, values: ticks(tick), ...ACROSS[scale].axis }),
        axis({ size: 58, values: ticks(amount) }),
      ],
      legend: { markers: { dash: (_, at) => (lines[at - 1]?.dashed ? "dotted" : "solid") } },
      hooks: { draw: mark === undefined ? [] : [drawMark] },
      series: [
        { label: across, value: (plot, value) => tick(value ?? usual(plot, 0)) },
        ...lines.map(({ name, color, dashed }) => ({
          label: name,
          stroke: color,
          width: 2,
          dash: dashed ? [6, 5] : undefined,
          points: { space: 24, fill: color, ...(span && { show: true }) },
          value: (plot, value, series, place) =>
            amount(place == null ? usual(plot, series) : value),
        })),
      ],
    },
    uPlot.join(lines.map(({ x, y }) => [x, drawable(y)])),
  ];
  const pick = (plot) => plot.cursor.idx != null && onPick?.(plot.data[0][plot.cursor.idx]);
  const subject = [JSON.stringify([lines, logarithmic, mark])];
  return h(Chart, { name, height: 230, subject, build, onPick: pick });
}
