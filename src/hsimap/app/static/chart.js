// A pixel's spectrum, in black, beside the median spectrum of each class. Pointing at the chart reads values off it.

import { $, element, fill, number } from "./dom.js";
import { app } from "./store.js";

/** @typedef {{ name: string, values: Spectrum, colour: string, width: number, opacity: number }} Line */
/** @typedef {{ low: number, high: number, toChart: (value: number) => number }} Scale */

// In CSS pixels.
const HEIGHT = 100;
const LEFT = 36;
const RIGHT_MARGIN = 4;
const TOP = 16;
const BASELINE = HEIGHT - 16;
const TICK_LENGTH = 3;
const TICK_SPACING = { across: 45, up: 20 }; // at the least
const ROOM_FOR_UNIT = 38; // at the right end of the wavelengths

const PIXEL_COLOUR = "#111";
const AXIS_COLOUR = "#c8d0d6";
const GRID_COLOUR = "#eceff2";
const GAP_FACTOR = 4; // a line is broken where bands lie this many times their median spacing apart
const FEW_BANDS = 30; // so few lie unevenly by design, and are always joined
const SHOWN_SHARE = 0.98; // of a line's values fit the chart, so that one noisy band does not flatten the others

/**
 * A missing value counts as 0.
 * @param {Spectrum} values
 * @param {number} share
 */
function quantile(values, share) {
  const sorted = values.map((value) => value ?? 0).sort((one, other) => one - other);
  return sorted[Math.round(share * (values.length - 1))];
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function svgElement(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/**
 * Whether each band follows a gap in the spectrum, such as the bands of water vapour leave.
 * @param {number[]} axis
 */
function gapsBefore(axis) {
  const spacings = axis.map((value, band) => (band === 0 ? 0 : Math.abs(value - axis[band - 1])));
  const widest = axis.length > FEW_BANDS ? GAP_FACTOR * quantile(spacings, 0.5) : Infinity;
  return spacings.map((spacing) => spacing > widest);
}

/**
 * Map the values from `low` to `high` onto the chart's coordinates from `start` to `end`.
 * @type {(low: number, high: number, start: number, end: number) => Scale}
 */
const scaleOf = (low, high, start, end) => ({
  low,
  high,
  toChart: (value) => start + ((end - start) * (value - low)) / (high - low || 1),
});

/**
 * The multiples of 1, 2 or 5 times a power of ten that lie at least `spacing` apart on a scale.
 * @param {Scale} scale
 * @param {number} spacing
 */
function ticks({ low, high, toChart }, spacing) {
  const smallest = spacing / Math.abs(toChart(1) - toChart(0));
  const power = 10 ** Math.floor(Math.log10(smallest));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= smallest) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** @param {number} value */
const valueText = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });

/** @param {number} value */
const tickText = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3, notation: "compact" });

/**
 * @param {Scale} across
 * @param {Scale} up
 * @param {number} width
 */
function axes(across, up, width) {
  const { axisUnit, valueUnit } = app.scene;
  const marks = [
    svgElement("text", { x: 0, y: 9 }, valueUnit),
    svgElement("text", { x: width, y: HEIGHT - 2, "text-anchor": "end" }, axisUnit),
  ];
  for (const value of ticks(up, TICK_SPACING.up)) {
    const y = up.toChart(value);
    marks.push(svgElement("line", { x1: LEFT, x2: width, y1: y, y2: y, stroke: GRID_COLOUR }));
    marks.push(svgElement("text", { x: LEFT - 4, y: y + 3, "text-anchor": "end" }, tickText(value)));
  }
  for (const position of ticks(across, TICK_SPACING.across).filter(Number.isInteger)) {
    const x = across.toChart(position);
    marks.push(svgElement("line", { x1: x, x2: x, y1: BASELINE, y2: BASELINE + TICK_LENGTH, stroke: AXIS_COLOUR }));
    if (x < width - ROOM_FOR_UNIT) {
      marks.push(svgElement("text", { x, y: HEIGHT - 2, "text-anchor": "middle" }, String(position)));
    }
  }
  return [...marks, svgElement("line", { x1: LEFT, x2: width, y1: BASELINE, y2: BASELINE, stroke: AXIS_COLOUR })];
}

/**
 * @param {Line} line
 * @param {Scale} across
 * @param {Scale} up
 */
function path({ values, colour, width, opacity }, across, up) {
  const { axis } = app.scene;
  const followsGap = gapsBefore(axis);
  const moves = values.map((value, band) => {
    if (value === null) return "";
    const isJoined = band > 0 && !followsGap[band] && values[band - 1] !== null;
    return `${isJoined ? "L" : "M"}${across.toChart(axis[band]).toFixed(1)} ${up.toChart(value).toFixed(1)}`;
  });
  return svgElement("path", { d: moves.join(""), stroke: colour, "stroke-width": width, opacity });
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} offset
 * @returns {Item | undefined}
 */
const nearest = (items, offset) => items.toSorted((one, other) => Math.abs(offset(one)) - Math.abs(offset(other)))[0];

/**
 * A short stroke of a line's colour, and a text.
 * @param {string} colour
 * @param {string} text
 */
function legendItem(colour, text) {
  const stroke = element("i");
  stroke.style.background = colour;
  return element("span", {}, stroke, text);
}

/**
 * The pixel's value in a band, and that of the class whose line is nearest to the pointer.
 * @param {Line[]} lines
 * @param {number} band
 * @param {(value: number) => number} offset How far a value lies above or below the pointer.
 */
function readout(lines, band, offset) {
  const { axis, axisUnit } = app.scene;
  const points = lines.flatMap(({ name, colour, values }) => {
    const value = values[band];
    return value === null ? [] : [{ name, colour, value }];
  });
  const ofPixel = points.find(({ name }) => !name);
  const ofClass = nearest(
    points.filter(({ name }) => name),
    ({ value }) => offset(value),
  );
  const items = [element("b", {}, axisUnit === "nm" ? `${number(axis[band])} nm` : `Band ${axis[band]}`)];
  for (const point of [ofPixel, ofClass]) {
    if (point) items.push(legendItem(point.colour, `${point.name || "This pixel"} ${valueText(point.value)}`));
  }
  return items;
}

/** @param {Line[]} lines */
function legend(lines) {
  const colours = lines.filter(({ name }) => name).map(({ colour }) => colour);
  const items = lines.some(({ name }) => !name) ? [legendItem(PIXEL_COLOUR, "This pixel")] : [];
  const allColours = `linear-gradient(90deg, ${colours[0]}, ${colours.join()})`;
  if (colours.length) items.push(legendItem(allColours, "Class medians"));
  return items;
}

/**
 * @param {Line[]} lines
 * @param {number} width
 * @param {ScreenPoint | null} pointer
 */
function draw(lines, width, pointer) {
  const { axis } = app.scene;
  const low = Math.min(...lines.map(({ values }) => quantile(values, 1 - SHOWN_SHARE)), 0);
  const high = 1.05 * Math.max(...lines.map(({ values }) => quantile(values, SHOWN_SHARE)), 0);
  const across = scaleOf(Math.min(...axis), Math.max(...axis), LEFT, width - RIGHT_MARGIN);
  const up = scaleOf(low, high, BASELINE, TOP);
  const marks = [...axes(across, up, width), ...lines.map((line) => path(line, across, up))];
  if (!pointer) {
    $("spectra-legend").replaceChildren(...legend(lines));
    return marks;
  }
  const band = nearest([...axis.keys()], (index) => across.toChart(axis[index]) - pointer[0]) ?? 0;
  const x = across.toChart(axis[band]);
  $("spectra-legend").replaceChildren(...readout(lines, band, (value) => up.toChart(value) - pointer[1]));
  return [...marks, svgElement("line", { x1: x, x2: x, y1: TOP, y2: BASELINE, stroke: PIXEL_COLOUR })];
}

/**
 * @param {Spectrum | null | undefined} spectrum The pixel's. Its line is the one without a name.
 * @param {Replies["class-spectra"]} classSpectra
 * @param {number[] | undefined} mappedIds The classes that the map has there, whose lines stand out.
 * @param {ScreenPoint | null} pointer Where the pointer is on the chart, if it is.
 */
export function drawSpectra(spectrum, classSpectra, mappedIds, pointer) {
  /** @type {Line[]} */
  const lines = [];
  for (const { id, name, colour } of app.state.classes) {
    const values = classSpectra[id];
    const isMapped = mappedIds?.includes(id);
    const isFaded = mappedIds && !isMapped;
    if (values) lines.push({ name, values, colour, width: isMapped ? 2.4 : 1.1, opacity: isFaded ? 0.45 : 1 });
  }
  lines.sort((one, other) => one.width - other.width);
  if (spectrum) lines.push({ name: "", values: spectrum, colour: PIXEL_COLOUR, width: 1.3, opacity: 1 });
  const { width } = $("spectra").getBoundingClientRect();
  if (width) fill($("spectra"), [lines, width, pointer], () => draw(lines, width, pointer));
}
