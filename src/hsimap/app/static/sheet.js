// Drawing pictures that lie side by side, such as tiles.
// They are first joined on a hidden canvas that follows the cube's own grid, so that no seam shows when it is rotated.

import { contextOf } from "./dom.js";
import { app } from "./store.js";
import { clamp, view, visibleWindow } from "./view.js";

const BIAS_TO_FINER = 0.2; // in levels
const SMOOTHED_BELOW = 1.5; // device pixels for one of the picture's. Larger ones are drawn as sharp squares.

const sheet = document.createElement("canvas");

/** The level whose pixels, 2ⁿ of the cube's wide, are about the size of the screen's. */
export function levelOfView(finest = 0) {
  const level = Math.round(-Math.log2(view.scale * devicePixelRatio) - BIAS_TO_FINER);
  return clamp(level, finest, app.scene.coarsest);
}

/**
 * Draw pieces at the resolution of a level. A later piece replaces what it covers.
 * @param {CanvasRenderingContext2D} context One that takes places in the scene.
 * @param {Piece[]} pieces
 * @param {number} level
 */
export function drawPieces(context, pieces, level) {
  const step = 2 ** level;
  const window = visibleWindow(step);
  if (!window || !pieces.length) return;
  const width = window.right - window.left;
  const height = window.bottom - window.top;
  sheet.width = Math.ceil(width / step);
  sheet.height = Math.ceil(height / step);

  const pen = contextOf(sheet);
  pen.imageSmoothingEnabled = false;
  pen.setTransform(1 / step, 0, 0, 1 / step, -window.left / step, -window.top / step);
  for (const piece of pieces) {
    const pieceWidth = piece.picture.width * piece.step;
    const pieceHeight = piece.picture.height * piece.step;
    pen.clearRect(piece.left, piece.top, pieceWidth, pieceHeight);
    pen.drawImage(piece.picture, piece.left, piece.top, pieceWidth, pieceHeight);
  }

  context.imageSmoothingEnabled = step * view.scale * devicePixelRatio < SMOOTHED_BELOW;
  context.drawImage(sheet, 0, 0, width / step, height / step, window.left, window.top, width, height);
}
