// The panel on one pixel's class, place and spectrum.
// That is the pixel under the pointer, or else the one that is asked about, or else the last that was clicked.

import { drawSpectra } from "./chart.js";
import { $, element, fill, pointIn, setText, swatch } from "./dom.js";
import { mappedAt } from "./map_layer.js";
import { ask } from "./server.js";
import { app, currentSample, hasConfidence, isMapHidden, mappedClasses } from "./store.js";

/** @type {Pixel | null} */
let hovered = null;
/** @type {Pixel | null} */
let clicked = null;
/** @type {ScreenPoint | null} */
let pointerOnChart = null;

/**
 * The latest reply from one address, which is asked only one thing at a time.
 * Each reply redraws the panel, which then asks for whatever it wants by then.
 * @template {"pixel" | "class-spectra"} Path
 */
class LatestReply {
  /** @type {Replies[Path] | null} */
  reply = null;
  #path;
  #lastQuery = "";
  #isWaiting = false;

  /** @param {Path} path */
  constructor(path) {
    this.#path = path;
  }

  /** @param {Query} query */
  async want(query) {
    const key = JSON.stringify(query);
    if (this.#isWaiting || key === this.#lastQuery) return;
    this.#lastQuery = key;
    this.#isWaiting = true;
    const reply = await ask(this.#path, query);
    this.#isWaiting = false;
    this.reply = !reply || "refused" in reply ? null : reply;
    showPointer(hovered);
  }
}

const pixelFacts = new LatestReply("pixel");
const classSpectra = new LatestReply("class-spectra");

/** @param {string} text */
const softText = (text) => element("span", { className: "soft" }, text);

/**
 * @param {MappedClass} entry
 * @param {{ confidence: number | null, novel: boolean }} mapped
 */
function showClass(entry, { confidence, novel }) {
  let remarks = "";
  if (hasConfidence() && confidence !== null) remarks += ` · ${confidence}% sure`;
  if (novel) remarks += " · novel";
  fill($("pointer-class"), [entry, remarks], () => [swatch(entry.colour), ` ${entry.name}`, softText(remarks)]);
}

/**
 * @param {Pixel | null} pixel
 * @param {Replies["pixel"] | null} facts
 */
function showNoClass(pixel, facts) {
  let text = pixel ? "" : "Point at the image.";
  if (facts && !facts.spectrum) text = "No data";
  fill($("pointer-class"), text, () => [softText(text)]);
}

/**
 * Of the points that await an answer, the user knows only where the next one lies.
 * @param {Pixel} pixel
 */
function isNextSamplePoint({ row, column }) {
  const next = currentSample()?.next;
  return next?.row === row && next.column === column;
}

/** @param {Pixel | null} pixel */
export function keepPixel(pixel) {
  clicked = pixel;
}

function title() {
  if (!hovered && app.target) return "The marked pixel";
  return !hovered && clicked ? "The last pixel clicked" : "Under the pointer";
}

/** @param {Pixel | null} underPointer */
export function showPointer(underPointer) {
  hovered = underPointer;
  const pixel = hovered ?? app.target ?? clicked;
  if (pixel) pixelFacts.want({ row: pixel.row, column: pixel.column });
  if (!app.state.fitting) classSpectra.want({ revision: app.state.revision });

  const facts = pixel && pixelFacts.reply;
  const mapped = pixel && !isMapHidden() && !isNextSamplePoint(pixel) ? mappedAt(pixel) : null;
  const entry = mappedClasses().find(({ id }) => id === mapped?.id);
  setText($("pointer-title"), title());
  if (mapped && entry) showClass(entry, mapped);
  else showNoClass(pixel, facts);
  const places = pixel ? [`Row ${pixel.row}, column ${pixel.column}`, ...(facts?.coordinates ?? [])] : [];
  fill($("pointer-place"), places, () => places.map((text) => element("span", {}, `${text} `)));
  drawSpectra(facts?.spectrum, classSpectra.reply ?? {}, entry?.members, pointerOnChart);
}

export function startPointer() {
  const chart = $("spectra");
  /** @param {ScreenPoint | null} at */
  const readOff = (at) => {
    pointerOnChart = at;
    showPointer(hovered);
  };
  chart.onpointermove = (event) => readOff(pointIn(chart, event));
  chart.onpointerleave = () => readOff(null);
}
