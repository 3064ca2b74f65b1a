// Drawing the labels, and finding the one under the pointer. Lengths are in CSS pixels.

import { contextOf } from "./dom.js";
import { app, classWith } from "./store.js";
import { centreOf, distance, screenMatrix, toScreen, transformed, view } from "./view.js";

/** How near the pointer must come to a point or an edge. */
export const GRAB_DISTANCE = 7;

const NO_CLASS_COLOUR = "#cccccc";
const SHADOW_COLOUR = "#111a";
const SELECTED_COLOUR = "#2ff3ff";
const TARGET_COLOUR = "#ffe600";
const OUTLINE_WIDTH = 1.3;
const SELECTED_WIDTH = 2.4;
const SQUARE_FROM_SCALE = 14; // from here on a point is drawn as its pixel, and no longer as a dot
const CROSSHAIR_LENGTH = 16;

/** Only for its hit tests. */
const probe = contextOf(document.createElement("canvas"));

/** The labels are painted here first, so that each can hide those under it without hiding the image. */
const labelSheet = document.createElement("canvas");

/** Whether full-sized dots would hide the image. */
const areDotsCrowded = () => app.labels.length > 150 && view.scale < 8;

/** @param {Shape} shape */
const hasPoints = (shape) => Boolean(shape.points?.length);

/** @type {(pixel: Pixel) => Place[]} */
const cornersOf = ({ row, column }) => [
  [column, row],
  [column + 1, row],
  [column + 1, row + 1],
  [column, row + 1],
];

/**
 * A shape as a path on the screen.
 * @param {Shape} shape
 * @param {DOMMatrix} matrix From places to the screen.
 */
function pathOf(shape, matrix) {
  const path = new Path2D();
  /** @param {Place[]} places */
  const trace = (places) => {
    places.forEach((place, index) => {
      const [x, y] = transformed(matrix, place);
      if (index === 0) path.moveTo(x, y);
      else path.lineTo(x, y);
    });
  };
  for (const ring of shape.rings ?? []) {
    trace(ring);
    path.closePath();
  }
  for (const line of shape.lines ?? []) {
    trace([...line, ...line.toReversed()]); // there and back, so that nothing is filled
  }
  for (const place of shape.points ?? []) {
    if (view.scale >= SQUARE_FROM_SCALE) {
      const [column, row] = place.map(Math.floor);
      trace(cornersOf({ row, column }));
      path.closePath();
    } else {
      const [x, y] = transformed(matrix, place);
      const radius = areDotsCrowded() ? 2.5 : 4.5;
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
  }
  return path;
}

/**
 * Stroke a path light on dark, so that it shows on any image.
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} path
 */
export function outline(context, path, colour = "#fff", width = OUTLINE_WIDTH) {
  context.lineJoin = "round";
  context.strokeStyle = SHADOW_COLOUR;
  context.lineWidth = width + 1.7;
  context.stroke(path);
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke(path);
}

/**
 * Draw a shape in its class's colour. A draft, which is not saved yet, is paler and has a broken outline.
 * @param {CanvasRenderingContext2D} context
 * @param {Shape} shape
 */
export function drawShape(context, shape, { isSelected = false, isDraft = false, matrix = screenMatrix() } = {}) {
  const path = pathOf(shape, matrix);
  const isPoint = hasPoints(shape);
  context.save();
  context.fillStyle = classWith(shape.class)?.colour ?? NO_CLASS_COLOUR;
  context.globalAlpha = (isPoint ? 1 : 0.4) * (isDraft ? 0.7 : 1);
  context.fill(path, "evenodd");
  context.globalAlpha = 1;
  context.setLineDash(isDraft && !isPoint ? [4, 3] : []);
  if (isSelected) outline(context, path, SELECTED_COLOUR, SELECTED_WIDTH);
  else if (isPoint && areDotsCrowded()) outline(context, path, "#fff", 0.8);
  else outline(context, path);
  context.restore();
}

/**
 * Draw the labels from the first marked to the last. Each hides what lies under it, as it has taken those pixels.
 * @param {CanvasRenderingContext2D} context
 * @param {Label[]} labels
 * @param {number[]} selectedIds These are outlined over all others, with any part that is hidden.
 */
export function drawLabels(context, labels, selectedIds) {
  const matrix = screenMatrix();
  labelSheet.width = context.canvas.width;
  labelSheet.height = context.canvas.height;
  if (!labelSheet.width || !labelSheet.height) return;
  const pen = contextOf(labelSheet);
  pen.setTransform(context.getTransform());
  for (const label of labels) {
    if (!hasPoints(label)) {
      pen.globalCompositeOperation = "destination-out";
      pen.fill(pathOf(label, matrix), "evenodd");
      pen.globalCompositeOperation = "source-over";
    }
    drawShape(pen, label, { matrix });
  }
  for (const label of labels.filter(({ id }) => selectedIds.includes(id))) {
    outline(pen, pathOf(label, matrix), SELECTED_COLOUR, SELECTED_WIDTH);
  }
  context.drawImage(labelSheet, 0, 0, view.width, view.height);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {ScreenPoint} centre
 * @param {number} radius
 */
export function drawHandle(context, [x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = "#fff";
  context.fill(path);
  outline(context, path, "#fff", 0.5);
}

/**
 * The nearest point label within grabbing distance, or else the newest shape whose inside, or else edge, is there.
 * @param {ScreenPoint} at
 * @returns {Label | undefined}
 */
export function labelAt(at) {
  const matrix = screenMatrix();
  /** @param {Label} label */
  const distanceTo = ({ points = [] }) => Math.min(...points.map((place) => distance(transformed(matrix, place), at)));
  const nearPoints = app.labels.filter((label) => distanceTo(label) <= GRAB_DISTANCE);
  nearPoints.sort((one, other) => distanceTo(one) - distanceTo(other));
  probe.lineWidth = GRAB_DISTANCE;
  return (
    nearPoints[0] ??
    app.labels.findLast((label) => probe.isPointInPath(pathOf(label, matrix), ...at, "evenodd")) ??
    app.labels.findLast((label) => probe.isPointInStroke(pathOf(label, matrix), ...at))
  );
}

/**
 * Frame the pixel that is asked about, with a crosshair that leaves it clear.
 * @param {CanvasRenderingContext2D} context
 * @param {Pixel} pixel
 */
export function drawTarget(context, pixel) {
  const path = pathOf({ rings: [cornersOf(pixel)] }, screenMatrix());
  const [x, y] = toScreen(centreOf(pixel));
  const inner = view.scale * 0.7 + 8;
  const outer = inner + CROSSHAIR_LENGTH;
  for (const sign of [1, -1]) {
    path.moveTo(x + sign * inner, y);
    path.lineTo(x + sign * outer, y);
    path.moveTo(x, y + sign * inner);
    path.lineTo(x, y + sign * outer);
  }
  outline(context, path, TARGET_COLOUR, 2);
}
