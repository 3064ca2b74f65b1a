// Which part of the scene the canvas shows, and the conversion between places in the scene and points on the screen.

import { $ } from "./dom.js";
import { app } from "./store.js";

const LARGEST_SCALE = 160;
const SMALLEST_SCALE = 1e-4;
const MARGIN = 12; // around the whole scene, in CSS pixels

/** @type {(() => void)[]} */
const listeners = [];

export const view = {
  /** The canvas's size in CSS pixels. */
  width: 1,
  height: 1,
  /** The side of one of the cube's pixels, in CSS pixels. */
  scale: 1,
  /** @type {Place} */
  centre: [0, 0],
  /** Whether it shows the whole scene, and should go on doing so when the window is resized. */
  isWhole: true,
};

/** @param {() => void} listener */
export function onViewChange(listener) {
  listeners.push(listener);
}

const northUp = () => new DOMMatrix([...app.scene.northUp, 0, 0]);

/** The transform from places to the screen. */
export function screenMatrix(centre = view.centre) {
  return new DOMMatrix()
    .translate(view.width / 2, view.height / 2)
    .scale(view.scale)
    .multiply(northUp())
    .translate(-centre[0], -centre[1]);
}

/** @type {(matrix: DOMMatrix, point: [number, number]) => [number, number]} */
export const transformed = ({ a, b, c, d, e, f }, [x, y]) => [a * x + c * y + e, b * x + d * y + f];

/** @type {(place: Place) => ScreenPoint} */
export const toScreen = (place) => transformed(screenMatrix(), place);

/** @type {(point: ScreenPoint) => Place} */
export const toPlace = (point) => transformed(screenMatrix().inverse(), point);

/** @type {(pixel: Pixel) => Place} */
export const centreOf = ({ row, column }) => [column + 0.5, row + 0.5];

/** @type {(one: [number, number], other: [number, number]) => number} */
export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * The pixel under a point of the screen, or null outside the scene.
 * @param {ScreenPoint} point
 * @returns {Pixel | null}
 */
export function pixelAt(point) {
  const [column, row] = toPlace(point).map(Math.floor);
  const isInside = row >= 0 && column >= 0 && row < app.scene.rows && column < app.scene.columns;
  return isInside ? { row, column } : null;
}

/**
 * The bounding box of a rectangle at the origin, after a transform.
 * @param {DOMMatrix} matrix
 * @param {number} width
 * @param {number} height
 */
function transformedBounds(matrix, width, height) {
  const corners = [
    transformed(matrix, [0, 0]),
    transformed(matrix, [width, 0]),
    transformed(matrix, [0, height]),
    transformed(matrix, [width, height]),
  ];
  const xs = corners.map(([x]) => x);
  const ys = corners.map(([, y]) => y);
  return { top: Math.min(...ys), left: Math.min(...xs), bottom: Math.max(...ys), right: Math.max(...xs) };
}

/**
 * The pixels in view, with edges at multiples of `step` or at those of the scene. Null if there are none.
 * @returns {PixelWindow | null}
 */
export function visibleWindow(step = 1, centre = view.centre) {
  const { top, left, bottom, right } = transformedBounds(screenMatrix(centre).inverse(), view.width, view.height);
  const window = {
    top: Math.max(0, Math.floor(top / step) * step),
    left: Math.max(0, Math.floor(left / step) * step),
    bottom: Math.min(app.scene.rows, Math.ceil(bottom / step) * step),
    right: Math.min(app.scene.columns, Math.ceil(right / step) * step),
  };
  return window.bottom > window.top && window.right > window.left ? window : null;
}

/**
 * The row and column of each square of a grid that overlaps a window, the nearest to the view's centre first.
 * @param {PixelWindow} window
 * @param {number} side Of a square, in the cube's pixels.
 */
export function squaresIn(window, side) {
  const squares = [];
  for (let row = Math.floor(window.top / side); row * side < window.bottom; row++) {
    for (let column = Math.floor(window.left / side); column * side < window.right; column++) {
      const fromCentre = distance([(column + 0.5) * side, (row + 0.5) * side], view.centre);
      squares.push({ row, column, fromCentre });
    }
  }
  return squares.sort((one, other) => one.fromCentre - other.fromCentre);
}

/** The scale at which the whole scene just fits. */
function wholeScale() {
  const { top, left, bottom, right } = transformedBounds(northUp(), app.scene.columns, app.scene.rows);
  const byWidth = (view.width - 2 * MARGIN) / (right - left);
  const byHeight = (view.height - 2 * MARGIN) / (bottom - top);
  return Math.max(SMALLEST_SCALE, Math.min(byWidth, byHeight));
}

/** @param {number} scale */
const allowedScale = (scale) => clamp(scale, wholeScale() / 2, Math.max(LARGEST_SCALE, wholeScale()));

/**
 * Bring a place to the middle of the view.
 * @param {Place} place
 */
export function lookAt([x, y], scale = view.scale, isWhole = false) {
  view.centre = [clamp(x, 0, app.scene.columns), clamp(y, 0, app.scene.rows)];
  view.scale = allowedScale(scale);
  view.isWhole = isWhole;
  for (const listener of listeners) listener();
}

export const showWhole = () => lookAt([app.scene.columns / 2, app.scene.rows / 2], wholeScale(), true);

/** @type {(across: number, down: number) => void} */
export const panBy = (across, down) => lookAt(toPlace([view.width / 2 - across, view.height / 2 - down]));

/**
 * Zoom so that the place under a point of the screen stays there.
 * @param {number} factor
 * @param {ScreenPoint} point
 */
export function zoomBy(factor, point = [view.width / 2, view.height / 2]) {
  const [fixedX, fixedY] = toPlace(point);
  const [centreX, centreY] = view.centre;
  const scale = allowedScale(view.scale * factor);
  const shrink = view.scale / scale;
  lookAt([fixedX + (centreX - fixedX) * shrink, fixedY + (centreY - fixedY) * shrink], scale);
}

function fitToCanvas() {
  const { width, height } = $("canvas").getBoundingClientRect();
  view.width = width;
  view.height = height;
  if (view.isWhole) showWhole();
  else lookAt(view.centre);
}

export function startView() {
  fitToCanvas();
  new ResizeObserver(fitToCanvas).observe($("canvas"));
}
