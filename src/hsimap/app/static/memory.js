// Where the user is, which the tab keeps over a reload: the step, the class, the tool, the layers and the view.

import { toast } from "./dom.js";
import { app, currentSample } from "./store.js";
import { view } from "./view.js";

/** @type {(keyof App)[]} */
const KEPT = [
  "step",
  "classId",
  "tool",
  "tolerance",
  "picture",
  "overlay",
  "opacities",
  "showLabels",
  "visited",
  "pointId",
];

function remember() {
  const choices = Object.fromEntries(KEPT.map((name) => [name, app[name]]));
  if (app.unsaved.length) choices.pointId = null; // so that the points whose answers are lost are asked first
  sessionStorage.setItem(location.pathname, JSON.stringify({ choices, view }));
}

/** A sample that is half answered is taken up again, so that the map does not show over its other points. */
function beginAfresh() {
  const sample = currentSample();
  if (sample?.answered && sample.next) app.step = "measure";
  app.classId = app.state.classes[0]?.id ?? null;
  app.picture = app.scene.pictures[0].name;
  if (app.scene.greeting) toast(app.scene.greeting);
}

/** Return to where the user was. Each run of the app has its own address, and so begins afresh. */
export function startMemory() {
  const kept = JSON.parse(sessionStorage.getItem(location.pathname) ?? "null");
  if (kept) {
    Object.assign(app, kept.choices);
    Object.assign(view, kept.view);
  } else {
    beginAfresh();
  }
  addEventListener("pagehide", remember);
}
