// A map's units as hexagons or squares. A canvas stays quick with tens of thousands of them.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { extent } from "../lib/colors.js";
import { h } from "../lib/dom.js";

const MARGIN = 0.7;
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
// In pixels: a narrower cell has no room for a readable word.
const WORD_CELL = 44;

function corners(hexagonal) {
  // Neighbours are 1 apart, so these radii make the cells touch.
  const [sides, radius] = hexagonal ? [6, 1 / Math.sqrt(3)] : [4, Math.SQRT1_2];
  const angle = (corner) => ((2 * corner + 1) * Math.PI) / sides;
  return Array.from({ length: sides }, (_, i) => [
    radius * Math.cos(angle(i)),
    radius * Math.sin(angle(i)),
  ]);
}

/** `scale` is the pixels from one unit to the next. */
function paint(context, scale, { units, hexagonal, layer, marks }) {
  const shape = corners(hexagonal);
  const centre = ({ x, y }) => [(x + MARGIN) * scale, (y + MARGIN) * scale];
  function trace(unit, size, style) {
    const [x, y] = centre(unit);
    Object.assign(context, style).beginPath();
    for (const [dx, dy] of shape) context.lineTo(x + dx * size * scale, y + dy * size * scale);
    context.closePath();
    return context;
  }
  Object.assign(context, { font: "11px system-ui", textAlign: "center", textBaseline: "middle" });
  const whole = scale > 12 ? 0.95 : 1.05;
  for (const unit of units) {
    const { color, size = 1, text } = layer.cellOf(unit);
    if (size < 1 || !color) trace(unit, whole, { fillStyle: "#8a93a626" }).fill();
    if (color) trace(unit, whole * size, { fillStyle: color }).fill();
    context.fillStyle = "#10141f";
    if (text && scale >= WORD_CELL)
      context.fillText(text.slice(0, scale / 6), ...centre(unit), 0.9 * scale);
  }
  context.lineJoin = "round";
  for (const { unit, color } of marks) {
    trace(unit, 0.95, { strokeStyle: "#10141f", lineWidth: 5 }).stroke();
    trace(unit, 0.95, { strokeStyle: color, lineWidth: 2.5 }).stroke();
  }
  Object.assign(context, {
    font: "600 13px system-ui",
    strokeStyle: "#10141fd0",
    lineWidth: 4,
    fillStyle: "#fff",
  });
  const taken = [];
  for (const { unit, text } of layer.names ?? []) {
    const half = context.measureText(text).width / 2 + 3;
    const [wanted, y] = centre(unit);
    const x = Math.max(half, Math.min(wanted, context.canvas.clientWidth - half));
    if (taken.some((it) => Math.abs(it.x - x) < it.half + half && Math.abs(it.y - y) < 16))
      continue;
    taken.push({ x, y, half });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

/**
 * A layer's `cellOf` gives a unit's `color`, and maybe a `size` and a `text`. With `onChoose`, the
 * first of the `marks` is the chosen unit.
 * @param {{name: string, units: Json[], hexagonal: boolean, layer: Json, zoom?: number, marks?: Json[], onChoose?(unit: Json): void}} props
 */
export function Lattice({ name, units, hexagonal, layer, zoom = 1, marks = [], onChoose }) {
  const ref = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const [room, setRoom] = useState(0);
  const [width, height] = ["x", "y"].map(
    (side) => extent(units.map((it) => it[side]))[1] + 2 * MARGIN,
  );
  const scale = zoom * Math.min(room / width, (0.72 * innerHeight) / height);
  const chosen = marks[0]?.unit;
  useLayoutEffect(() => {
    const frame = /** @type {HTMLElement} */ (ref.current?.parentElement);
    const resized = new ResizeObserver(() =>
      requestAnimationFrame(() => setRoom(frame.offsetWidth)),
    );
    resized.observe(frame);
    setRoom(frame.offsetWidth);
    return () => resized.disconnect();
  }, []);
  useLayoutEffect(() => {
    const canvas = /** @type {HTMLCanvasElement} */ (ref.current);
    const density = Math.min(devicePixelRatio, 4096 / (scale * Math.max(width, height)));
    Object.assign(canvas, { width: width * scale * density, height: height * scale * density });
    const context = canvas.getContext("2d");
    context?.scale(density, density);
    paint(context, scale, { units, hexagonal, layer, marks });
  }, [scale, layer, ...marks.map((mark) => mark.unit), marks.length]);
  useLayoutEffect(() => {
    const frame = ref.current?.parentElement;
    if (!chosen || !frame) return;
    frame.scrollTo(
      chosen.x * scale - frame.clientWidth / 2,
      chosen.y * scale - frame.clientHeight / 2,
    );
  }, [scale]);

  function onClick({ offsetX, offsetY }) {
    /** @param {Json} unit */
    const gap = ({ x, y }) =>
      Math.hypot(x + MARGIN - offsetX / scale, y + MARGIN - offsetY / scale);
    onChoose?.(units.reduce((a, b) => (gap(b) < gap(a) ? b : a)));
  }
  function onKeyDown(event) {
    if (!MOVES[event.key]) return;
    event.preventDefault();
    const [down, right] = MOVES[event.key];
    onChoose?.(
      units.find((it) => it.row === chosen.row + down && it.col === chosen.col + right) ?? chosen,
    );
  }
  const role = onChoose
    ? { role: "application", tabindex: 0, onClick, onKeyDown }
    : { role: "img" };
  const style = {
    width: `${Math.floor(width * scale)}px`,
    height: `${Math.floor(height * scale)}px`,
  };
  return h("div.lattice", {}, h("canvas", { ref, style, "aria-label": name, ...role }));
}
