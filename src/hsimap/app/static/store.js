// All that the page knows. Every change goes through update(), after which each part shows what it must.

/** @type {Omit<App, "scene" | "state">} */
const initial = {
  labels: [],
  step: "label",
  tool: "grow",
  tolerance: 0.2,
  classId: null,
  selected: [],
  picture: "",
  overlay: "map",
  opacity: 0.5,
  showLabels: true,
  peeking: false,
  target: null,
  unsaved: [],
  gone: false,
};

/** The server sends `scene` before any part starts, and `state` before any listener is called. */
export const app = /** @type {App} */ (initial);

/** @type {(() => void)[]} */
const listeners = [];

/** Whether the first state has come from the server. */
export const hasState = () => app.state !== undefined;

/** @param {() => void} listener */
export function onUpdate(listener) {
  listeners.push(listener);
}

/** @param {Partial<App>} changes */
export function update(changes = {}) {
  Object.assign(app, changes);
  if (!hasState()) return;
  for (const listener of listeners) listener();
}

/** @param {number | null | undefined} id */
export const classWith = (id) => app.state.classes.find((entry) => entry.id === id);

/** The classes that the map can show. */
export const mappedClasses = () => [...app.state.classes, ...(app.state.map?.otherClasses ?? [])];

/** Whether the map has its own confidence, which comes with its estimate or from the sample's answers. */
export const hasConfidence = () => Boolean(app.state.map?.estimate || app.state.map?.learned);

/** The map would sway the answers that measure it. */
export const isMapHidden = () => app.step === "measure";

/** The place that Improve asks about, if any. */
export const currentSuggestion = () => (app.target && "kind" in app.target ? app.target : null);

/** The random sample, if one has been drawn. */
export const currentSample = () => ("points" in app.state.measure ? app.state.measure : null);
