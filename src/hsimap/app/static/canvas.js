// The canvas. It draws the layers in order, and passes the pointer's events to the view or to the current tool.

import { $, contextOf, percent, pointIn, showOrHide } from "./dom.js";
import { drawImage, loadAhead } from "./image_layer.js";
import { isRepeatedClick } from "./input.js";
import { drawLabels, drawShape, drawTarget } from "./label_layer.js";
import { coversScene, drawMap, loadMap } from "./map_layer.js";
import { upcomingPoint } from "./measure.js";
import { keepPixel, showPointer } from "./pointer.js";
import { app, isMapHidden, labelInReview, needsLabels, onUpdate } from "./store.js";
import { noteTargetDrawn } from "./target.js";
import { currentTool } from "./tools.js";
import {
  centreOf,
  clamp,
  distance,
  onViewChange,
  panBy,
  pixelAt,
  screenMatrix,
  toScreen,
  view,
  zoomBy,
} from "./view.js";

const DRAG_THRESHOLD = 4; // CSS pixels that a press must move to be a drag and no click
const SETTLE_MS = 120; // for which the view must be still before more of the map is fetched
const CLEAR_RADIUS = 80; // CSS pixels around the pixel that Improve asks about, in which the map is not drawn
const WHEEL_PIXELS_PER_LINE = 33;
const WHEEL_PIXELS_PER_DOUBLING = 250;
const MOST_WHEEL_PIXELS = 200;
const PINCH_GAIN = 5;

const canvas = $("canvas");
let isDrawScheduled = false;
let isViewMoving = false;
/** @type {number | undefined} */
let settleTimer;
/** @type {ScreenPoint | null} */
let pointer = null;

/** Draw once before the next frame, however often this is called. */
function redraw() {
  if (isDrawScheduled) return;
  isDrawScheduled = true;
  requestAnimationFrame(() => {
    isDrawScheduled = false;
    draw();
  });
}

function draw() {
  const width = Math.round(view.width * devicePixelRatio);
  const height = Math.round(view.height * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const fromScreen = new DOMMatrix().scale(width / view.width, height / view.height);
  const fromScene = fromScreen.multiply(screenMatrix());
  const context = contextOf(canvas);
  context.reset();

  context.setTransform(fromScene);
  const imageQuality = drawImage(context, redraw);
  const isMapCurrent = isMapHidden() || loadMap(isViewMoving, redraw);

  context.setTransform(fromScreen);
  if (!isMapHidden() && !app.peeking) {
    context.save();
    if (app.target) clipOutCircle(context, toScreen(centreOf(app.target)));
    context.setTransform(fromScene);
    context.globalAlpha = app.opacities[app.overlay];
    drawMap(context);
    context.restore();
    drawLabelsAndDrafts(context);
  }
  if (app.target && imageQuality === "sharp") noteTargetDrawn();
  if (app.target) drawTarget(context, app.target);
  const upcoming = imageQuality === "sharp" && upcomingPoint();
  if (upcoming) loadAhead(upcoming, redraw);

  showPointer(pointer && pixelAt(pointer));
  showOrHide($("working"), waitingText(imageQuality, isMapCurrent));
  // Tests and benchmarks read from these how far the view is.
  const showsNewestEdit = !app.state.fitting && isMapCurrent && !app.unsaved.length;
  canvas.dataset.image = imageQuality;
  canvas.dataset.covered = String(coversScene());
  canvas.dataset.shown = showsNewestEdit ? String(app.state.revision) : "";
}

/** @param {CanvasRenderingContext2D} context */
function drawLabelsAndDrafts(context) {
  const selected = labelInReview()?.labels ?? app.selected;
  const shown = app.showLabels || needsLabels() ? app.labels : app.labels.filter(({ id }) => selected.includes(id));
  drawLabels(context, shown, selected);
  for (const { shape } of app.unsaved) {
    if (shape) drawShape(context, shape, { isDraft: true });
  }
  currentTool().draw?.(context);
}

/**
 * Keep what is drawn next out of a circle around a point.
 * @param {CanvasRenderingContext2D} context
 * @param {ScreenPoint} centre
 */
function clipOutCircle(context, [x, y]) {
  context.beginPath();
  context.rect(0, 0, view.width, view.height);
  context.arc(x, y, CLEAR_RADIUS, 0, 2 * Math.PI);
  context.clip("evenodd");
}

/**
 * What the view is waiting for, or "".
 * @param {ReturnType<typeof drawImage>} imageQuality
 * @param {boolean} isMapCurrent
 */
function waitingText(imageQuality, isMapCurrent) {
  const { fitting, progress, map } = app.state;
  if (imageQuality === "empty") return "Reading the image…";
  if (isMapHidden()) return "";
  if (fitting && progress) {
    const [step, share] = progress;
    return `${step}… ${percent(share)}`;
  }
  if (!fitting && map && map.overview.read < 1) {
    const work = map.overview.isSketched ? "Refining the map" : "Reading the whole scene";
    return `${work}… ${percent(map.overview.read)}`;
  }
  if ((fitting && app.labels.length > 1) || !isMapCurrent) return "Updating the map…";
  return "";
}

/** @param {MouseEvent} event */
const pointOf = (event) => pointIn(canvas, event);

/**
 * @param {ScreenPoint} start
 * @returns {Drag}
 */
function panning(start) {
  let last = start;
  return {
    move(at) {
      panBy(at[0] - last[0], at[1] - last[1]);
      last = at;
    },
  };
}

/** @param {ScreenPoint | null} at */
function hover(at) {
  const tool = currentTool();
  pointer = at;
  tool.hover?.(at);
  const usualCursor = tool.click ? "crosshair" : "grab";
  canvas.style.cursor = at && tool.cursor ? tool.cursor(at) : usualCursor;
  redraw();
}

/** Tell a click from a drag. The tool gets the clicks and the drags that it wants, and any other drag pans. */
function listenToPointer() {
  /** @type {{ start: ScreenPoint, isMainButton: boolean, drag: Drag | null } | null} */
  let press = null;
  /** @type {ScreenPoint | null} */
  let clickAt = null; // kept from the press, since a click's own coordinates are rounded

  canvas.onpointerdown = (event) => {
    if (event.button > 1) return; // neither the main nor the middle button
    canvas.setPointerCapture(event.pointerId);
    press = { start: pointOf(event), isMainButton: event.button === 0, drag: null };
  };
  canvas.onpointermove = (event) => {
    const at = pointOf(event);
    if (!press) {
      hover(at);
      return;
    }
    if (!press.drag && distance(at, press.start) > DRAG_THRESHOLD) {
      const toolDrag = press.isMainButton ? currentTool().startDrag?.(press.start) : null;
      press.drag = toolDrag ?? panning(press.start);
      hover(null);
      canvas.style.cursor = "grabbing";
    }
    press.drag?.move(at);
    redraw();
  };
  canvas.onpointerup = (event) => {
    press?.drag?.end?.(pointOf(event));
    clickAt = press && !press.drag ? press.start : null;
    press = null;
    hover(pointOf(event));
  };
  canvas.onpointercancel = () => (press = null);
  canvas.onpointerleave = () => hover(null);
  canvas.onclick = (event) => {
    if (!clickAt) return;
    keepPixel(pixelAt(clickAt));
    if (isRepeatedClick()) currentTool().doubleClick?.(clickAt);
    else currentTool().click?.(clickAt, event);
  };
}

/** @param {WheelEvent} event */
function zoomByWheel(event) {
  event.preventDefault();
  let pixels = event.deltaY;
  if (event.deltaMode !== WheelEvent.DOM_DELTA_PIXEL) pixels *= WHEEL_PIXELS_PER_LINE;
  if (event.ctrlKey) pixels *= PINCH_GAIN; // a pinch arrives as a wheel event with Ctrl
  const doublings = -clamp(pixels, -MOST_WHEEL_PIXELS, MOST_WHEEL_PIXELS) / WHEEL_PIXELS_PER_DOUBLING;
  zoomBy(2 ** doublings, pointOf(event));
}

function followView() {
  isViewMoving = true;
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => {
    isViewMoving = false;
    redraw();
  }, SETTLE_MS);
  redraw();
}

export function startCanvas() {
  listenToPointer();
  canvas.addEventListener("wheel", zoomByWheel, { passive: false });
  onUpdate(redraw);
  onViewChange(followView);
}
