// The image, from tiles. A coarser tile stands in until the right one has come.

import { request, showRefusal } from "./server.js";
import { drawPieces, levelOfView } from "./sheet.js";
import { app } from "./store.js";
import { centreOf, squaresIn, visibleWindow } from "./view.js";

const MOST_REQUESTS = 2;
const MOST_CACHED_TILES = 500;

/**
 * The tiles by address, the least recently used first. One that the server refused is null.
 * @type {Map<string, ImageBitmap | null>}
 */
const cache = new Map();
/** @type {Set<string>} */
const loading = new Set();

/**
 * @param {string} address
 * @param {() => void} redraw
 */
async function load(address, redraw) {
  loading.add(address);
  const response = await request(address);
  if (response) {
    const isPicture = response.headers.get("content-type") === "image/png";
    if (!isPicture) await showRefusal(response);
    cache.set(address, isPicture ? await createImageBitmap(await response.blob()) : null);
    const [oldest] = cache.keys();
    if (cache.size > MOST_CACHED_TILES) cache.delete(oldest);
  }
  loading.delete(address);
  redraw();
}

/**
 * Look a tile up, and mark it as the most recently used.
 * @param {string} address
 */
function cachedTile(address) {
  const picture = cache.get(address);
  if (picture) {
    cache.delete(address);
    cache.set(address, picture);
  }
  return picture;
}

const levelOfPicture = () => levelOfView(app.scene.pictures.find((entry) => entry.name === app.picture)?.finest);

/** @type {(level: number, square: Pixel) => string} */
const addressOf = (level, { row, column }) => `picture/${app.picture}/${level}/${row}/${column}`;

/**
 * Load a tile that the view will need when it moves to a pixel, so that it is then sharp at once.
 * @param {Pixel} pixel
 * @param {() => void} redraw
 */
export function loadAhead(pixel, redraw) {
  const level = levelOfPicture();
  const window = visibleWindow(1, centreOf(pixel));
  const squares = window ? squaresIn(window, app.scene.tileSide * 2 ** level) : [];
  const missing = squares.map((square) => addressOf(level, square)).find((address) => !cache.has(address));
  if (missing && !loading.size && !app.gone) load(missing, redraw);
}

/**
 * Draw the tiles that have come, and ask for those that are missing. `redraw` is called when one of those is there.
 * @param {CanvasRenderingContext2D} context
 * @param {() => void} redraw
 * @returns {"empty" | "rough" | "sharp"} How good the view is so far.
 */
export function drawImage(context, redraw) {
  const { coarsest, tileSide } = app.scene;
  const wantedLevel = levelOfPicture();
  const window = visibleWindow();
  /** @type {Piece[]} */
  const pieces = [];
  let isSharp = true;
  for (let level = coarsest; window && level >= wantedLevel; level--) {
    const step = 2 ** level;
    const side = tileSide * step;
    const isWorthLoading = level === wantedLevel || level === coarsest;
    for (const { row, column } of squaresIn(window, side)) {
      const address = addressOf(level, { row, column });
      const picture = cachedTile(address);
      if (picture) {
        pieces.push({ picture, top: row * side, left: column * side, step });
      } else if (isWorthLoading && !cache.has(address)) {
        isSharp = false;
        const mostRequests = pieces.length ? MOST_REQUESTS : 1; // the first tile has the server to itself
        if (loading.size < mostRequests && !loading.has(address) && !app.gone) load(address, redraw);
      }
    }
  }
  drawPieces(context, pieces, wantedLevel);
  if (isSharp) return "sharp";
  return pieces.length ? "rough" : "empty";
}
