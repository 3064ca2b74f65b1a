// The tools that make labels: a point, a field that grows from one click, and a polygon.

import { $, toast } from "./dom.js";
import { GRAB_DISTANCE, drawHandle, drawShape, outline } from "./label_layer.js";
import { selectTool } from "./select_tool.js";
import { act, ask } from "./server.js";
import { app, listedClasses, seenClass, update } from "./store.js";
import { centreOf, distance, pixelAt, showWhole, toPlace, toScreen } from "./view.js";

const PREVIEW_DELAY_MS = 90;

/** @type {(pixel: Pixel) => Shape} */
const dot = (pixel) => ({ points: [centreOf(pixel)], class: app.classId });

export function askForName() {
  toast("Name a class first, on the left.");
  $("new-name").focus();
}

/** The class that a click labels with. If it is not plain which one the user means, this asks, and returns null. */
function meantClass() {
  const typed = $("new-name").value.trim();
  if (typed) {
    toast(`Nothing was labelled, since “${typed}” is in the box for a new class. Add it, or press Esc.`, true);
  } else if (app.classId !== null) {
    return seenClass(app.classId);
  } else if (listedClasses().length) {
    toast("Which class is it? Pick one on the left, or press its key.", true);
  } else {
    askForName();
  }
  return null;
}

/** @type {Tool} */
const pointTool = {
  hint: () => "Click a pixel to label it. Drag to pan.",
  click(at) {
    const pixel = pixelAt(at);
    const meant = pixel && meantClass();
    if (meant) act("add point", { ...pixel, class: meant }, { shape: dot(pixel) });
  },
};

/** The field that a click would add. `key` identifies the pixel and tolerance that it is, or will be, for. */
const preview = {
  /** @type {Shape | null} */
  shape: null,
  /** @type {string | null} */
  key: null,
  /** @type {number | undefined} */
  timer: undefined,
};

/**
 * What the server needs to grow a field from a point of the screen. Null outside the scene.
 * @param {ScreenPoint | null} at
 */
function seedAt(at) {
  const pixel = at && pixelAt(at);
  return pixel && { ...pixel, tolerance: 2 ** app.tolerance };
}

/** @param {string | null} key */
function resetPreview(key) {
  clearTimeout(preview.timer);
  preview.shape = null;
  preview.key = key;
}

/** @type {Tool} */
const growTool = {
  hint: () => "Click inside a field.",
  hover(at) {
    const seed = seedAt(at);
    const key = JSON.stringify(seed);
    if (key === preview.key) return;
    resetPreview(key);
    if (!seed || app.classId === null) return;
    preview.timer = setTimeout(async () => {
      const shape = await ask("field", seed);
      if (key !== preview.key || !shape || "refused" in shape) return;
      preview.shape = shape;
      update();
    }, PREVIEW_DELAY_MS);
  },
  click(at) {
    const seed = seedAt(at);
    const meant = seed && meantClass();
    if (!meant) return;
    const shape = { ...(preview.shape ?? dot(seed)), class: app.classId };
    resetPreview(JSON.stringify(seed)); // so that no preview covers the new label until the pointer moves on
    act("grow field", { ...seed, class: meant }, { shape });
  },
  cancel: () => resetPreview(null),
  draw(context) {
    if (preview.shape) drawShape(context, { ...preview.shape, class: app.classId }, { isDraft: true });
  },
};

/**
 * The corners of the polygon that is being drawn.
 * @type {Place[]}
 */
let corners = [];
/** @type {ScreenPoint | null} */
let pointer = null;

/** A polygon that is refused is open again, so that its corners are not lost. */
async function closePolygon() {
  const meant = corners.length >= 3 && meantClass();
  if (!meant) return;
  const rings = [corners];
  corners = [];
  const { refused } = await act("add polygon", { rings, class: meant }, { shape: { rings, class: meant.id } });
  if (refused && !corners.length && currentTool() === polygonTool) {
    corners = rings[0];
    update();
  }
}

/** Take back the last corner of a polygon that is being drawn. Returns whether there was one. */
export function takeBackCorner() {
  if (!corners.pop()) return false;
  update();
  return true;
}

/**
 * Whether a click there lies on the first or the last corner, and so closes the polygon.
 * @param {ScreenPoint} at
 */
function closesPolygon(at) {
  const ends = [...corners.slice(0, 1), ...corners.slice(-1)];
  return ends.some((corner) => distance(toScreen(corner), at) <= GRAB_DISTANCE);
}

/** @type {Tool} */
const polygonTool = {
  hint() {
    if (!corners.length) return "Click each corner. Drag to pan.";
    return "Click the first corner or press Enter to close it. Esc cancels.";
  },
  hover(at) {
    pointer = at;
  },
  click(at) {
    if (closesPolygon(at)) closePolygon();
    else if (meantClass()) corners.push(toPlace(at));
    update();
  },
  doubleClick: closePolygon,
  confirm: closePolygon,
  isDrawing: () => corners.length > 0,
  cancel() {
    corners = [];
  },
  draw(context) {
    if (!corners.length) return;
    const ring = pointer ? [...corners, toPlace(pointer)] : corners;
    drawShape(context, { rings: [ring], class: app.classId }, { isDraft: true });
    const edges = new Path2D();
    for (const place of ring) edges.lineTo(...toScreen(place));
    outline(context, edges);
    corners.forEach((place, index) => drawHandle(context, toScreen(place), index === 0 ? 5 : 3));
  },
};

/** @type {Record<ToolName, Tool>} */
const TOOLS = { grow: growTool, point: pointTool, polygon: polygonTool, select: selectTool };
/** @type {Tool} */
const NO_TOOL = { hint: () => "" };

export const currentTool = () => (app.step === "label" ? TOOLS[app.tool] : NO_TOOL);

/**
 * Drop what is under way and the selection, and make any other changes along with that.
 * @param {Partial<App>} changes
 */
export function cancelTool(changes = {}) {
  currentTool().cancel?.();
  update({ selected: [], ...changes });
}

/** @param {ToolName} tool */
export function switchTool(tool) {
  cancelTool({ tool, showLabels: true });
}

/** @param {Step} step */
export function switchStep(step) {
  if (step === "finish" || app.visited) showWhole();
  cancelTool({ step, target: null, visited: "", pointId: null });
}
