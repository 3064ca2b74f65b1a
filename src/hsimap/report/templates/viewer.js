"use strict";
// The pages' viewer: two layers on either side of a divider, which can be panned, zoomed and pointed at.
// It is built from the page's plain pictures, which remain for printing and where scripts are off.
// Jinja renders this file, so no opening brace may be followed directly by another, a percent sign or a hash.

/** @typedef {[colour: number[], meaning: string][]} Palette */
/** @typedef {[top: number, left: number, bottom: number, right: number]} Bounds In pixels of the map. */
/**
 * @typedef {object} MapFacts
 * @property {number} rows
 * @property {number} columns
 * @property {number} step The pictures have every step-th pixel.
 * @property {Part[]} parts Each plot, or else the whole map if it is georeferenced.
 * @property {Palette} classes
 * @property {Palette} confidence
 * @property {Bar[]} bars Scale bars, the longest first.
 */
/**
 * @typedef {object} Part
 * @property {string} name
 * @property {Bounds} bounds
 * @property {number[]} transform From its own column and row to x and y.
 */
/**
 * @typedef {object} Bar
 * @property {string} text
 * @property {number} columns
 */

// Lengths are in CSS pixels.
const LONGEST_SCALE_BAR = 160;
const LARGEST_PIXEL = 40;
const LARGEST_MARKED_PIXEL = 16;
const MARK_MARGIN = 12;
const PAN_DISTANCE = 50;
/** @type {Record<string, number[] | undefined>} */
const PAN_OF_KEY = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number | undefined>} */
const ZOOM_OF_KEY = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const imageById = (id) => /** @type {HTMLImageElement} */ (byId(id));

/** @type {MapFacts} */
const scene = JSON.parse(byId("scene").textContent);
const view = byId("view");
const swipe = /** @type {HTMLInputElement} */ (byId("swipe"));
const sides = ["left", "right"].map((side) => ({
  choice: /** @type {HTMLSelectElement} */ (byId(side)),
  layer: imageById(`${side}-layer`),
}));
// A map that was made without labels has neither of these.
const labelLayer = document.getElementById("label-layer");
const showLabels = /** @type {HTMLInputElement | null} */ (document.getElementById("show-labels"));
// Only a map with zones, or one that was checked in part, has these.
const lineLayer = /** @type {HTMLImageElement | null} */ (document.getElementById("line-layer"));
const showLines = /** @type {HTMLInputElement | null} */ (document.getElementById("show-lines"));

const state = {
  /** At 1 the whole map fits. */
  zoom: 1,
  /** Where the map's top left corner lies in the view. */
  x: 0,
  y: 0,
  /** @type {Bounds | null} */
  marked: null,
};

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The side of one of the map's pixels when the whole map fits, and at the current zoom. */
const fittedScale = () => Math.min(view.clientWidth / scene.columns, view.clientHeight / scene.rows);
const currentScale = () => fittedScale() * state.zoom;

// Drawing

/**
 * Centre the map along one axis. Zoomed in, let it move until any pixel, also one at its edge, is near the middle.
 * @type {(offset: number, mapLength: number, viewLength: number) => number}
 */
function allowedOffset(offset, mapLength, viewLength) {
  if (state.zoom === 1) return (viewLength - mapLength) / 2;
  return clamp(offset, 0.4 * viewLength - mapLength, 0.6 * viewLength);
}

/** @type {(element: HTMLElement, bounds: Bounds, margin?: number) => void} */
function place(element, [top, left, bottom, right], margin = 0) {
  const scale = currentScale();
  element.style.left = `${state.x + scale * left - margin}px`;
  element.style.top = `${state.y + scale * top - margin}px`;
  element.style.width = `${scale * (right - left) + 2 * margin}px`;
  element.style.height = `${scale * (bottom - top) + 2 * margin}px`;
}

function draw() {
  const scale = currentScale();
  state.x = allowedOffset(state.x, scale * scene.columns, view.clientWidth);
  state.y = allowedOffset(state.y, scale * scene.rows, view.clientHeight);

  // A picture of every few pixels may reach a little beyond the map.
  const picturedRows = Math.ceil(scene.rows / scene.step) * scene.step;
  const picturedColumns = Math.ceil(scene.columns / scene.step) * scene.step;
  for (const { layer } of sides) place(layer, [0, 0, picturedRows, picturedColumns]);
  for (const layer of [lineLayer, labelLayer]) {
    if (layer) place(layer, [0, 0, scene.rows, scene.columns]);
  }
  if (state.marked) place(byId("mark"), state.marked, MARK_MARGIN);

  const shortestBar = scene.bars[scene.bars.length - 1];
  const bar = scene.bars.find(({ columns }) => scale * columns <= LONGEST_SCALE_BAR) ?? shortestBar;
  byId("scale").textContent = bar.text;
  byId("scale").style.width = `${scale * bar.columns}px`;
  view.style.setProperty("--split", `${swipe.value}%`);
  view.style.touchAction = state.zoom > 1 ? "none" : "pan-y";
  byId("zoom-level").textContent = `${state.zoom.toFixed(1)}×`;
}

/**
 * Zoom so that the point x, y of the view stays where it is.
 * @param {number} factor
 */
function zoomBy(factor, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const largestZoom = Math.max(1, LARGEST_PIXEL / scene.step / fittedScale());
  const zoom = clamp(state.zoom * factor, 1, largestZoom);
  const change = zoom / state.zoom;
  state.zoom = zoom;
  state.x = x - (x - state.x) * change;
  state.y = y - (y - state.y) * change;
  draw();
}

function showChosenLayers() {
  for (const { layer, choice } of sides) layer.src = imageById(`picture-${choice.value}`).src;
  if (lineLayer) lineLayer.hidden = !showLines?.checked;
  const areLabelsOff = showLabels?.checked === false;
  if (labelLayer) labelLayer.hidden = areLabelsOff;
  byId("mark").hidden = !state.marked || areLabelsOff;
  byId("confidence-legend").hidden = sides.every(({ choice }) => choice.value !== "confidence");
}

/**
 * Zoom to a label and frame it, left of the divider.
 * @param {Bounds} bounds
 */
function markLabel(bounds) {
  const [top, left, bottom, right] = bounds;
  state.marked = bounds;
  const byWidth = view.clientWidth / 2.5 / (right - left);
  const byHeight = view.clientHeight / 1.5 / (bottom - top);
  state.zoom = Math.max(1, Math.min(LARGEST_MARKED_PIXEL / scene.step, byWidth, byHeight) / fittedScale());
  const scale = currentScale();
  state.x = 0.4 * view.clientWidth - (scale * (left + right)) / 2;
  state.y = view.clientHeight / 2 - (scale * (top + bottom)) / 2;
  draw(); // which may correct x and y

  const pastTheMark = state.x + scale * right + 40;
  swipe.value = String(Math.max(75, (100 * pastTheMark) / view.clientWidth));
  if (showLabels) showLabels.checked = true;
  showChosenLayers();
  draw();
}

// Reading a pixel

const probeCanvas = Object.assign(document.createElement("canvas"), { width: 1, height: 1 });
const probe = /** @type {CanvasRenderingContext2D} */ (probeCanvas.getContext("2d", { willReadFrequently: true }));

/**
 * What a picture's colour at a pixel means, or null where it is transparent.
 * The nearest colour of the palette counts, since a browser may slightly alter what a script reads.
 * @type {(pictureName: string, palette: Palette, row: number, column: number) => string | null}
 */
function meaningAt(pictureName, palette, row, column) {
  const { rows, columns, step } = scene;
  const picture = imageById(`picture-${pictureName}`);
  const left = -Math.floor(column / step);
  const top = -Math.floor(row / step);
  probe.clearRect(0, 0, 1, 1);
  probe.imageSmoothingEnabled = false;
  probe.drawImage(picture, left, top, Math.ceil(columns / step), Math.ceil(rows / step));
  const [red, green, blue, alpha] = probe.getImageData(0, 0, 1, 1).data;
  if (alpha < 128) return null;
  const distances = palette.map(([[r, g, b]]) => Math.abs(r - red) + Math.abs(g - green) + Math.abs(b - blue));
  const [, meaning] = palette[distances.indexOf(Math.min(...distances))];
  return meaning;
}

/** @type {(transform: number[], row: number, column: number) => string} */
function coordinatesText([a, b, c, d, e, f], row, column) {
  const x = a * (column + 0.5) + b * (row + 0.5) + c;
  const y = d * (column + 0.5) + e * (row + 0.5) + f;
  const isInDegrees = Math.hypot(a, d) < 0.01;
  const digits = isInDegrees ? 6 : 1;
  return `x ${x.toFixed(digits)}, y ${y.toFixed(digits)}`;
}

/** @type {(row: number, column: number) => void} */
function describePixel(row, column) {
  if (row < 0 || column < 0 || row >= scene.rows || column >= scene.columns) return;
  const part = scene.parts.find(
    ({ bounds: [top, left, bottom, right] }) => row >= top && row < bottom && column >= left && column < right,
  );
  const texts = [
    meaningAt("map", scene.classes, row, column) ?? "No data",
    meaningAt("confidence", scene.confidence, row, column),
    `row ${row}, column ${column}`,
    part?.name,
    part && coordinatesText(part.transform, row - part.bounds[0], column - part.bounds[1]),
  ];
  byId("readout").textContent = texts.filter(Boolean).join(" · ");
}

// The pointer and the keys

/**
 * What is being dragged: the divider, or else the map, with the offset of its corner from the pointer.
 * @type {"divider" | [x: number, y: number] | null}
 */
let drag = null;

/** @type {(event: MouseEvent) => [x: number, y: number]} */
function pointInView(event) {
  const box = view.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/** @param {PointerEvent} event */
function followPointer(event) {
  const [x, y] = pointInView(event);
  if (drag === "divider") {
    swipe.value = String((100 * x) / view.clientWidth);
  } else if (drag) {
    state.x = x + drag[0];
    state.y = y + drag[1];
  }
  if (drag) draw();
  const scale = currentScale();
  describePixel(Math.floor((y - state.y) / scale), Math.floor((x - state.x) / scale));
}

/** @param {PointerEvent} event */
function startDrag(event) {
  const [x, y] = pointInView(event);
  drag = event.target === byId("divider") ? "divider" : [state.x - x, state.y - y];
  view.setPointerCapture(event.pointerId);
  followPointer(event);
}

/** @param {WheelEvent} event */
function zoomByWheel(event) {
  if (event.deltaY > 0 && state.zoom === 1) return; // the page scrolls on
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8, ...pointInView(event));
}

/** @param {KeyboardEvent} event */
function panOrZoomByKey(event) {
  const pan = PAN_OF_KEY[event.key];
  const factor = ZOOM_OF_KEY[event.key];
  if (!(pan || factor) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (pan) {
    state.x += PAN_DISTANCE * pan[0];
    state.y += PAN_DISTANCE * pan[1];
  }
  zoomBy(factor ?? 1);
}

/**
 * Go to the doubtful label of a row in the review's table.
 * @param {HTMLButtonElement} button
 */
function showLabelOf({ dataset }) {
  const row = Number(dataset.row);
  const column = Number(dataset.column);
  const bounds = dataset.bounds ? dataset.bounds.split(" ").map(Number) : [row, column, row + 1, column + 1];
  markLabel(/** @type {Bounds} */ (bounds));
  describePixel(row, column);
  byId("viewer").scrollIntoView();
}

view.addEventListener("pointerdown", startDrag);
view.addEventListener("pointermove", followPointer);
view.addEventListener("pointerup", () => (drag = null));
view.addEventListener("pointercancel", () => (drag = null));
view.addEventListener("dblclick", (event) => zoomBy(2, ...pointInView(event)));
view.addEventListener("wheel", zoomByWheel, { passive: false });
view.addEventListener("keydown", panOrZoomByKey);
byId("zoom-in").addEventListener("click", () => zoomBy(2));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));
byId("zoom-all").addEventListener("click", () => zoomBy(0));
for (const { choice } of sides) choice.addEventListener("change", showChosenLayers);
showLabels?.addEventListener("change", showChosenLayers);
showLines?.addEventListener("change", showChosenLayers);
swipe.addEventListener("input", draw);
for (const button of document.querySelectorAll("button")) {
  if (button.dataset.row) button.addEventListener("click", () => showLabelOf(button));
}

if (lineLayer) lineLayer.src = imageById("picture-lines").src;
document.body.classList.add("scripted");
view.style.aspectRatio = `${clamp(scene.columns / scene.rows, 0.6, 3)}`;
showChosenLayers();
new ResizeObserver(draw).observe(view);
