// A pixel's spectrum, in black, beside the median spectrum of each class.

import { $, fill, number } from "./dom.js";
import { app } from "./store.js";

/** @typedef {{ values: Spectrum, colour: string, width: number, opacity: number }} Line */

// In the units of the chart's viewBox.
const WIDTH = 280;
const HEIGHT = 116;
const BASELINE = HEIGHT - 15;
const TEXT_LINE = HEIGHT - 2;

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

/** @param {number} position A wavelength or a band's number. */
const axisText = (position) => (app.scene.axisUnit === "nm" ? `${number(position)} nm` : `band ${position}`);

/** @param {Line[]} lines */
function chart(lines) {
  const { axis } = app.scene;
  const first = Math.min(...axis);
  const last = Math.max(...axis);
  const low = Math.min(...lines.map(({ values }) => quantile(values, 1 - SHOWN_SHARE)), 0);
  const high = 1.05 * Math.max(...lines.map(({ values }) => quantile(values, SHOWN_SHARE)));
  const followsGap = gapsBefore(axis);

  /** @param {Spectrum} values */
  function pathData(values) {
    const moves = values.map((value, band) => {
      if (value === null) return "";
      const x = 1 + ((WIDTH - 2) * (axis[band] - first)) / (last - first || 1);
      const y = 2 + ((BASELINE - 2) * (high - value)) / (high - low || 1);
      const isJoined = band > 0 && !followsGap[band] && values[band - 1] !== null;
      return `${isJoined ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`;
    });
    return moves.join("");
  }

  const highText = lines.length ? Number(high.toPrecision(2)).toLocaleString("en") : "";
  return [
    svgElement("path", { d: `M0 ${BASELINE}H${WIDTH}`, stroke: "#c8d0d6" }),
    ...lines.map(({ values, colour, width, opacity }) =>
      svgElement("path", { d: pathData(values), stroke: colour, "stroke-width": width, opacity }),
    ),
    svgElement("text", { x: 0, y: TEXT_LINE }, axisText(first)),
    svgElement("text", { x: WIDTH, y: TEXT_LINE, "text-anchor": "end" }, axisText(last)),
    svgElement("text", { x: 0, y: 9 }, highText),
  ];
}

/**
 * @param {Spectrum | null | undefined} spectrum The pixel's.
 * @param {Replies["class-spectra"]} classSpectra
 * @param {number | undefined} mappedId The class that the map has there, whose line stands out.
 */
export function drawSpectra(spectrum, classSpectra, mappedId) {
  /** @type {Line[]} */
  const lines = [];
  for (const { id, colour } of app.state.classes) {
    const values = classSpectra[id];
    const isFaded = mappedId !== undefined && id !== mappedId;
    if (values) lines.push({ values, colour, width: id === mappedId ? 2.4 : 1.1, opacity: isFaded ? 0.45 : 1 });
  }
  lines.sort((one, other) => one.width - other.width);
  if (spectrum) lines.push({ values: spectrum, colour: "#111", width: 1.3, opacity: 1 });
  fill($("spectra"), lines, () => chart(lines));
}
