// The pixel that Improve or Measure asks about: going to it, and making sure that it was seen before it is answered.

import { toast } from "./dom.js";
import { app, update } from "./store.js";
import { centreOf, lookAt, view } from "./view.js";

const FAR_BELOW_SCALE = 3;
const CLOSE_SCALE = 10;
const GLANCE_MS = 150; // nobody reacts to a picture sooner, so an earlier key was meant for the place before

let hasBeenSeen = false;
/** @type {number | undefined} */
let glanceTimer;

/** @param {Target | null} target */
function keyOf(target) {
  if (!target) return "";
  return `${target.row} ${target.column} ${"kind" in target ? target.kind : target.id}`;
}

/**
 * Mark a pixel and centre the view on it, or remove the mark. From afar it zooms in, but a close zoom stays as it is.
 * @param {Target | null} target
 */
export function goTo(target) {
  const key = keyOf(target);
  if (key === keyOf(app.target)) return;
  if (target && key !== app.visited) {
    const isFar = view.isWhole || view.scale < FAR_BELOW_SCALE;
    lookAt(centreOf(target), isFar ? Math.max(CLOSE_SCALE, view.scale) : view.scale);
  }
  clearTimeout(glanceTimer);
  glanceTimer = undefined;
  hasBeenSeen = false;
  update({ target, visited: key || app.visited });
}

/** The canvas calls this when it has drawn the mark on the sharp image. */
export function noteTargetDrawn() {
  glanceTimer ??= setTimeout(() => {
    hasBeenSeen = true;
    update();
  }, GLANCE_MS);
}

/** Whether the marked pixel has been on the screen for a glance, and no undo or redo is about to replace it. */
export function isTargetSeen() {
  const isAboutToChange = app.unsaved.some(({ action }) => action === "undo" || action === "redo");
  return Boolean(app.target) && hasBeenSeen && !isAboutToChange;
}

/** Returns whether an answer can be taken now, and otherwise tells the user that it was not. */
export function requireSeenTarget() {
  if (isTargetSeen()) return true;
  toast("That answer came before you could see the place, so it was not used. Answer again at the yellow mark.", true);
  return false;
}
