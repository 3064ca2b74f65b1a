// Selecting labels, moving them, and dragging the corners of a polygon.

import { counted, toast } from "./dom.js";
import { GRAB_DISTANCE, drawHandle, drawShape, labelAt } from "./label_layer.js";
import { act } from "./server.js";
import { app, update } from "./store.js";
import { distance, toPlace, toScreen } from "./view.js";

/**
 * A dot by which the selected polygon is reshaped.
 * @typedef {object} Handle
 * @property {ScreenPoint} at
 * @property {number} ring The index of its ring.
 * @property {number} corner The index in that ring that its corner has, or will have.
 * @property {boolean} isNew It lies in the middle of an edge, and becomes a corner when it is dragged.
 */

const CORNER_RADIUS = 4;
const SHORTEST_SPLIT_EDGE = 5 * GRAB_DISTANCE; // a shorter one has no handle in its middle
const FEW_CORNERS = 12; // a ring with more has no handles on corners that lie close together

/**
 * The label as it would be if the drag ended now.
 * @type {Label | null}
 */
let dragged = null;
/**
 * The handle that the latest single click has hit. It was on the screen then, unlike one that this click brought up.
 * @type {Handle | undefined}
 */
let clickedHandle;

/** The selected label, if it is the only one and is a single polygon. */
function selectedPolygon() {
  if (app.selected.length !== 1) return null;
  const label = app.labels.find((entry) => entry.id === app.selected[0]);
  return label?.reshapable ? label : null;
}

function handles() {
  /** @type {Handle[]} */
  const found = [];
  selectedPolygon()?.rings?.forEach((places, ring) => {
    const points = places.map(toScreen);
    points.forEach((at, corner) => {
      const next = points[(corner + 1) % points.length];
      const edgeLength = distance(at, next);
      const isCrowded = points.length > FEW_CORNERS && edgeLength < GRAB_DISTANCE;
      if (!isCrowded) found.push({ at, ring, corner, isNew: false });
      if (edgeLength > SHORTEST_SPLIT_EDGE) {
        found.push({ at: [(at[0] + next[0]) / 2, (at[1] + next[1]) / 2], ring, corner: corner + 1, isNew: true });
      }
    });
  });
  return found;
}

/** @param {ScreenPoint} point */
const handleAt = (point) => handles().find((handle) => distance(handle.at, point) <= GRAB_DISTANCE);

/**
 * A copy of a polygon with a handle's corner at a new place, or without that corner if the place is null.
 * @param {Label} label
 * @param {Handle} handle
 * @param {Place | null} place
 * @returns {Label}
 */
function withCorner(label, { ring, corner, isNew }, place) {
  const rings = (label.rings ?? []).map((places) => [...places]);
  if (!isNew) rings[ring].splice(corner, 1);
  if (place) rings[ring].splice(corner, 0, place);
  return { ...label, rings };
}

/**
 * @param {Label} label
 * @param {{ across: number, down: number }} shift
 * @returns {Label}
 */
function shifted(label, { across, down }) {
  /** @type {(places: Place[]) => Place[]} */
  const move = (places) => places.map(([x, y]) => [x + across, y + down]);
  return { ...label, points: move(label.points ?? []), lines: label.lines?.map(move), rings: label.rings?.map(move) };
}

/** @param {Label} label */
function saveShape(label) {
  act("reshape label", { label: label.id, rings: label.rings }, { shape: label });
}

/**
 * @param {Label} polygon
 * @param {Handle} handle
 * @returns {Drag}
 */
function draggingCorner(polygon, handle) {
  return {
    move(at) {
      dragged = withCorner(polygon, handle, toPlace(at));
    },
    end() {
      const shape = dragged;
      dragged = null;
      if (shape) saveShape(shape);
    },
  };
}

/**
 * A label moves by whole pixels.
 * @param {Label} label
 * @param {ScreenPoint} start
 * @returns {Drag}
 */
function draggingLabel(label, start) {
  /** @param {ScreenPoint} at */
  function shiftTo(at) {
    const [startX, startY] = toPlace(start);
    const [x, y] = toPlace(at);
    return { across: Math.round(x - startX), down: Math.round(y - startY) };
  }
  return {
    move(at) {
      dragged = shifted(label, shiftTo(at));
    },
    end(at) {
      const shape = dragged;
      dragged = null;
      const { across, down } = shiftTo(at);
      if (shape && (across || down)) act("move label", { label: label.id, across, down }, { shape });
    },
  };
}

/** @param {number} id */
function toggleSelected(id) {
  const others = app.selected.filter((other) => other !== id);
  update({ selected: app.selected.includes(id) ? others : [...others, id] });
}

/** @type {Tool} */
export const selectTool = {
  hint() {
    if (!app.selected.length) return "Click a label to select it.";
    const opening = `${counted(app.selected.length, "label")}. Pick another class`;
    if (selectedPolygon()) return `${opening}, or drag it or a corner. A double click on a corner removes it.`;
    return app.selected.length === 1 ? `${opening}, or drag it.` : `${opening}.`;
  },
  cursor(at) {
    if (handleAt(at)) return "move";
    return labelAt(at) ? "pointer" : "default";
  },
  click(at, event) {
    clickedHandle = handleAt(at);
    if (clickedHandle) return;
    const label = labelAt(at);
    if (label && event.shiftKey) toggleSelected(label.id);
    else update({ selected: label ? [label.id] : [] });
  },
  doubleClick(at) {
    const polygon = selectedPolygon();
    if (!polygon || !clickedHandle || clickedHandle.isNew || distance(clickedHandle.at, at) > CORNER_RADIUS) return;
    saveShape(withCorner(polygon, clickedHandle, null));
    clickedHandle = undefined;
    toast("The corner is removed. Ctrl+Z brings it back.");
  },
  startDrag(start) {
    const polygon = selectedPolygon();
    const handle = handleAt(start);
    if (polygon && handle) return draggingCorner(polygon, handle);
    const label = labelAt(start);
    const isOnlySelected = label && app.selected.length === 1 && label.id === app.selected[0];
    return isOnlySelected ? draggingLabel(label, start) : null;
  },
  remove() {
    if (app.selected.length) act("delete label", { labels: app.selected });
    update({ selected: [] });
  },
  cancel() {
    dragged = null;
  },
  draw(context) {
    if (dragged) {
      drawShape(context, dragged, { isSelected: true, isDraft: true });
    } else {
      for (const { at, isNew } of handles()) drawHandle(context, at, isNew ? 2.2 : CORNER_RADIUS);
    }
  },
};
