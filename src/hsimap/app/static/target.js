// Going to the pixel that Improve or Measure asks about.

import { app, update } from "./store.js";
import { centreOf, lookAt, view } from "./view.js";

const FAR_BELOW_SCALE = 3;
const CLOSE_SCALE = 10;

/**
 * Mark a pixel and centre the view on it, or remove the mark. From afar it zooms in, but a close zoom stays as it is.
 * @param {App["target"]} target
 */
export function goTo(target) {
  if (target) {
    const isFar = view.isWhole || view.scale < FAR_BELOW_SCALE;
    lookAt(centreOf(target), isFar ? Math.max(CLOSE_SCALE, view.scale) : view.scale);
  }
  if (target || app.target) update({ target });
}
