// A map's units as hexagons or squares. A canvas stays quick with tens of thousands of them.
import { extent } from "../lib/colors.js";
import { h } from "../lib/dom.js";

function corners(hexagonal) {
  // Neighbours are 1 apart, so these radii make the cells touch.
  const [sides, radius] = hexagonal ? [6, 1 / Math.sqrt(3)] : [4, Math.SQRT1_2];
  const angle = (corner) => ((2 * corner + 1) * Math.PI) / sides;
  return Array.from({ length: sides }, (_, i) => [
    radius * Math.cos(angle(i)),
    radius * Math.sin(angle(i)),
  ]);
}

/** A canvas with `paint(cellOf, marks)`. A cell has a `color`, and maybe a `size` and a `text`. */
export function lattice(units, hexagonal, pixels, attributes) {
  const margin = 0.7;
  const [width, height] = ["x", "y"].map(
    (side) => extent(units.map((unit) => unit[side]))[1] + 2 * margin,
  );
  const scale = pixels / Math.max(width, height);
  const canvas = h("canvas.lattice", {
    width: Math.ceil(width * scale),
    height: Math.ceil(height * scale),
    ...attributes,
  });
  const [context, shape] = [canvas.getContext("2d"), corners(hexagonal)];
  const centre = (unit) => [(unit.x + margin) * scale, (unit.y + margin) * scale];

  function trace(unit, size) {
    const [x, y] = centre(unit);
    context.beginPath();
    for (const [dx, dy] of shape) context.lineTo(x + dx * size * scale, y + dy * size * scale);
    context.closePath();
  }

  function cover(unit, size, color) {
    trace(unit, size);
    context.fillStyle = color;
    context.fill();
  }

  function outline(unit, color, thickness) {
    trace(unit, 0.95);
    Object.assign(context, {
      strokeStyle: color,
      lineWidth: Math.max(thickness * scale, 40 * thickness),
      lineJoin: "round",
    });
    context.stroke();
  }

  canvas.paint = (cellOf, marks = []) => {
    context.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(context, {
      font: `500 ${scale * 0.23}px system-ui`,
      textAlign: "center",
      textBaseline: "middle",
    });
    const whole = scale > 24 ? 0.95 : 1.03;
    for (const unit of units) {
      const { color, size = 1, text } = cellOf(unit);
      if (size < 1 || !color) cover(unit, whole, "#8a93a626");
      if (color) cover(unit, whole * size, color);
      context.fillStyle = "#10141f";
      if (text && scale > 50) context.fillText(text.slice(0, 10), ...centre(unit), 0.88 * scale);
    }
    for (const { unit, color } of marks) {
      outline(unit, "#10141f", 0.15);
      outline(unit, color, 0.08);
    }
    return canvas;
  };

  canvas.unitAt = ({ offsetX, offsetY }) => {
    const zoom = canvas.width / canvas.clientWidth;
    const gap = (unit) =>
      Math.hypot(centre(unit)[0] - offsetX * zoom, centre(unit)[1] - offsetY * zoom);
    return units.reduce((a, b) => (gap(b) < gap(a) ? b : a));
  };
  return canvas;
}
