// Colours that read on light and on dark.

const DISTINCT = [
  "#5b7cfa",
  "#f0932b",
  "#21b095",
  "#e5566d",
  "#a371e8",
  "#35b4dc",
  "#c9b22a",
  "#e377c2",
  "#7fb241",
  "#b08568",
];
const VIRIDIS = [
  [68, 1, 84],
  [65, 68, 135],
  [42, 120, 142],
  [34, 168, 132],
  [122, 209, 81],
  [253, 231, 37],
];

export const distinct = (place) =>
  DISTINCT[place] ?? `hsl(${(place * 137.5) % 360} 55% ${52 + (place % 3) * 8}%)`;
export const tint = (variable, strength) =>
  `color-mix(in srgb, var(${variable}) ${100 * strength}%, transparent)`;

/** A label has the same colour in every view of a version. */
export function labelColors(labels) {
  const places = new Map(labels.map((label, place) => [String(label), place]));
  return (label) => (places.has(String(label)) ? distinct(places.get(String(label))) : "#8a93a6");
}

/** Red, green and blue for a share from 0 to 1. */
export function channels(share) {
  const place = Math.min(Math.max(share, 0), 1) * (VIRIDIS.length - 1);
  const below = Math.min(Math.floor(place), VIRIDIS.length - 2);
  return VIRIDIS[below].map((low, i) =>
    Math.round(low + (VIRIDIS[below + 1][i] - low) * (place - below)),
  );
}

export const graded = (share) => `rgb(${channels(share).join(" ")})`;

export function extent(values) {
  const known = values.filter(Number.isFinite);
  return known.length
    ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))]
    : [0, 0];
}

/** The ends without the outer 2% on each side, so that a few values cannot take the whole scale. */
export function bulk(values) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  const cut = Math.floor(0.02 * sorted.length);
  const [low, high] = [sorted[cut], sorted.at(-1 - cut)];
  return high > low ? [low, high] : extent(sorted);
}

/**
 * Where a value lies between two ends, from 0 to 1.
 * @param {number[]} ends
 * @param {number} value
 */
export const within = ([low, high], value) =>
  high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
