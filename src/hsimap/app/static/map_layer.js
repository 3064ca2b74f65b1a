// The map, its confidence or its novel pixels.
// It is drawn from an overview of the whole scene, which in a large scene has only every n-th pixel, and from details:
// windows at full resolution, which are fetched one at a time for whatever is in view.

import { contextOf, element } from "./dom.js";
import { request, showRefusal } from "./server.js";
import { drawPieces, levelOfView } from "./sheet.js";
import { app, hasConfidence, mappedClasses } from "./store.js";
import { squaresIn, visibleWindow } from "./view.js";

/**
 * The overview, or a detail, of one map.
 * @typedef {object} MapPiece
 * @property {number} number That of its map.
 * @property {string} edition See `editionOf`.
 * @property {number} read How much of the overview the server had read.
 * @property {boolean} isSketched Whether a sketch filled the rest of the overview.
 * @property {PixelWindow} window
 * @property {number} top
 * @property {number} left
 * @property {number} step
 * @property {Uint16Array} ids
 * @property {Uint8Array} confidence In per cent.
 * @property {Uint8Array} novel
 * @property {HTMLCanvasElement} picture
 * @property {string} paintedWith The palette that `picture` has, as JSON.
 */
/** @typedef {number[]} Rgb */

const NO_CONFIDENCE = 255;
const CLOSE_UP_STEP = 16; // a close-up's edges are multiples of this, so that a slight pan needs no new one
const DETAIL_SIDE = 400;
const MOST_DETAILED_PIXELS = 4e6; // a view of more pixels shows only the overview
const MOST_KEPT_DETAILS = 32;
const NOVEL_COLOUR = [255, 0, 200];
/** At 0%, 50% and 100%. */
const CONFIDENCE_COLOURS = [
  [80, 20, 110],
  [215, 90, 80],
  [255, 250, 190],
];

/** @type {MapPiece | null} */
let overview = null;
/** @type {MapPiece[]} */
let details = [];
/** @type {number | null} */
let loadingMapNumber = null;
/** @type {string | null} */
let failedEdition = null;

/** @param {PixelWindow} window */
const area = (window) => (window.bottom - window.top) * (window.right - window.left);

/** @type {(outer: PixelWindow, inner: PixelWindow) => boolean} */
const covers = (outer, inner) =>
  outer.top <= inner.top && outer.left <= inner.left && outer.bottom >= inner.bottom && outer.right >= inner.right;

/**
 * A key that changes whenever a map's pixels do. Its confidence changes once more, when its estimate is there.
 * @param {LiveMap} map
 */
const editionOf = (map) => `${map.number} ${map.estimate?.overall}`;

// Fetching

/**
 * The window in view, if it is small enough to be mapped in one piece, ahead of the overview.
 * @param {LiveMap} map
 */
function closeUp(map) {
  if (map.overview.step === 1) return null;
  const window = visibleWindow(CLOSE_UP_STEP);
  return window && area(window) <= app.scene.mostWindowPixels ? window : null;
}

/**
 * The windows that would show a wider view at full resolution. They wait until the server has nothing else to do.
 * @param {LiveMap} map
 * @returns {PixelWindow[]}
 */
function detailWindows(map) {
  const window = visibleWindow();
  const isServerBusy = app.state.fitting || !hasConfidence();
  if (map.overview.step === 1 || isServerBusy || !window || area(window) > MOST_DETAILED_PIXELS) return [];
  return squaresIn(window, DETAIL_SIDE).map(({ row, column }) => ({
    top: row * DETAIL_SIDE,
    left: column * DETAIL_SIDE,
    bottom: Math.min((row + 1) * DETAIL_SIDE, app.scene.rows),
    right: Math.min((column + 1) * DETAIL_SIDE, app.scene.columns),
  }));
}

/** @type {(window: PixelWindow, map: LiveMap) => MapPiece | undefined} */
const detailCovering = (window, map) =>
  details.findLast((detail) => detail.number === map.number && covers(detail.window, window));

/**
 * What to fetch so that a window is up to date, or null if it is.
 * @param {PixelWindow} window
 * @param {LiveMap} map
 */
function windowToFetch(window, map) {
  const detail = detailCovering(window, map);
  if (!detail) return window;
  return detail.edition === editionOf(map) ? null : detail.window; // the same window again, which the server has kept
}

/**
 * @param {LiveMap} map
 * @returns {PixelWindow | "overview" | null}
 */
function nextToFetch(map) {
  const near = closeUp(map);
  const missingCloseUp = near && windowToFetch(near, map);
  if (missingCloseUp) return missingCloseUp;
  if (overview?.edition !== editionOf(map) || overview.read !== map.overview.read) return "overview";
  if (near) return null;
  const missingDetails = detailWindows(map).map((window) => windowToFetch(window, map));
  return missingDetails.find(Boolean) ?? null;
}

/**
 * Unpack the server's three planes.
 * @param {ArrayBuffer} bytes
 * @param {LiveMap} map
 * @param {PixelWindow | null} detail Null for the overview.
 * @returns {MapPiece}
 */
function pieceFrom(bytes, map, detail) {
  const window = detail ?? { top: 0, left: 0, bottom: app.scene.rows, right: app.scene.columns };
  const [height, width] = detail ? [detail.bottom - detail.top, detail.right - detail.left] : map.overview.shape;
  const size = width * height;
  return {
    number: map.number,
    edition: editionOf(map),
    read: map.overview.read,
    isSketched: map.overview.isSketched,
    window,
    top: window.top,
    left: window.left,
    step: detail ? 1 : map.overview.step,
    ids: new Uint16Array(bytes, 0, size),
    confidence: new Uint8Array(bytes, 2 * size, size),
    novel: new Uint8Array(bytes, 3 * size, size),
    picture: element("canvas", { width, height }),
    paintedWith: "",
  };
}

/**
 * @param {LiveMap} map
 * @param {PixelWindow | null} window Null for the overview.
 * @param {() => void} redraw
 */
async function load(map, window, redraw) {
  loadingMapNumber = map.number;
  const response = await request(`map/${map.number}`, window ?? {});
  const hasPlanes = response?.status === 200 && response.headers.get("content-type") === "application/octet-stream";
  const bytes = hasPlanes ? await response.arrayBuffer().catch(() => null) : null;
  if (loadingMapNumber !== map.number) return; // a newer map has overtaken it
  if (bytes) {
    const piece = pieceFrom(bytes, map, window);
    details = details.filter((detail) => detail.number === map.number);
    if (window) {
      const stillShowing = details.filter((detail) => !covers(window, detail.window));
      details = [...stillShowing.slice(-MOST_KEPT_DETAILS), piece];
    } else {
      overview = piece;
    }
  } else if (response && !hasPlanes) {
    failedEdition = editionOf(map); // as a rule it has just been replaced
    if (response.status === 200) await showRefusal(response);
  }
  loadingMapNumber = null;
  redraw();
}

/**
 * Fetch the next piece that the view lacks, unless the view is moving. Returns whether all of it shows the newest map.
 * @param {boolean} isViewMoving
 * @param {() => void} redraw Called when the piece is there.
 */
export function loadMap(isViewMoving, redraw) {
  const { map } = app.state;
  if (!map) {
    overview = null;
    details = [];
    loadingMapNumber = null;
    return true;
  }
  const mayFetch = loadingMapNumber !== map.number && failedEdition !== editionOf(map) && !isViewMoving && !app.gone;
  const next = mayFetch ? nextToFetch(map) : null;
  if (next) load(map, next === "overview" ? null : next, redraw);

  const near = closeUp(map);
  if (near) return Boolean(detailCovering(near, map));
  return overview?.number === map.number && overview.read === 1;
}

/** Whether a map covers the whole scene, though it may be a sketch or that of earlier labels. */
export const coversScene = () => Boolean(overview && (overview.read === 1 || overview.isSketched));

// Drawing

/**
 * An opaque colour as the 32 bits of a pixel in an ImageData.
 * @param {Rgb} colour
 */
const packed = ([red, green, blue]) => (255 << 24) | (blue << 16) | (green << 8) | red;

/** @param {string} hex As in "#1f78b4". */
const rgb = (hex) => [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));

/** @param {number} percent */
function confidenceColour(percent) {
  const position = Math.min(percent / 50, 1.9999);
  const [low, high] = CONFIDENCE_COLOURS.slice(Math.floor(position));
  const shareOfHigh = position % 1;
  return low.map((part, index) => Math.round(part + (high[index] - part) * shareOfHigh));
}

/**
 * The plane that is shown, and the colour of each of its values.
 * @returns {{ plane: "ids" | "confidence" | "novel", colours: [number, Rgb][] }}
 */
function palette() {
  if (app.overlay === "map") {
    return { plane: "ids", colours: mappedClasses().map((entry) => [entry.id, rgb(entry.colour)]) };
  }
  if (app.overlay === "novel") return { plane: "novel", colours: [[1, NOVEL_COLOUR]] };
  return {
    plane: "confidence",
    colours: Array.from({ length: 101 }, (_, percent) => [percent, confidenceColour(percent)]),
  };
}

/**
 * Paint the pictures of those pieces that are not in the current palette. Nodata stays transparent.
 * @param {MapPiece[]} pieces
 */
function paint(pieces) {
  const { plane, colours } = palette();
  const paletteKey = JSON.stringify([plane, colours]);
  for (const piece of pieces) {
    if (piece.paintedWith === paletteKey) continue;
    const colourOfValue = new Int32Array(2 ** 16);
    for (const [value, colour] of colours) colourOfValue[value] = packed(colour);
    const image = new ImageData(piece.picture.width, piece.picture.height);
    const pixels = new Int32Array(image.data.buffer);
    const values = piece[plane];
    for (let index = 0; index < values.length; index++) {
      if (piece.ids[index]) pixels[index] = colourOfValue[values[index]];
    }
    contextOf(piece.picture).putImageData(image, 0, 0);
    piece.paintedWith = paletteKey;
  }
}

/** The pieces in the order in which they are drawn. */
function shownPieces() {
  if (!app.state.map) return [];
  return overview ? [overview, ...details] : details;
}

/** @param {CanvasRenderingContext2D} context */
export function drawMap(context) {
  const pieces = shownPieces();
  paint(pieces);
  drawPieces(context, pieces, levelOfView());
}

/**
 * What the map shows at a pixel, or null.
 * @param {Pixel} pixel
 */
export function mappedAt({ row, column }) {
  for (const piece of shownPieces().toReversed()) {
    const down = Math.floor((row - piece.top) / piece.step);
    const across = Math.floor((column - piece.left) / piece.step);
    if (down < 0 || across < 0 || down >= piece.picture.height || across >= piece.picture.width) continue;
    const index = down * piece.picture.width + across;
    const confidence = piece.confidence[index];
    return {
      id: piece.ids[index],
      confidence: confidence === NO_CONFIDENCE ? null : confidence,
      novel: piece.novel[index] === 1,
    };
  }
  return null;
}
