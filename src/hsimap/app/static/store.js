// All that the page knows. Every change goes through update(), after which each part shows what it must.

/** @type {Omit<App, "scene" | "state">} */
const initial = {
  labels: [],
  points: [],
  step: "label",
  tool: "grow",
  tolerance: 0.2,
  classId: null,
  newClasses: [],
  selected: [],
  picture: "",
  overlay: "map",
  opacities: { map: 0.5, confidence: 1, novel: 1 }, // colours can be read from a key only where they are opaque
  showLabels: true,
  peeking: false,
  target: null,
  visited: "",
  pointId: null,
  unsaved: [],
  saveProblem: "",
  gone: false,
};

const NEW_CLASS = { colour: "#cccccc", labels: 0, pixels: 0, spectra: 0 };

/** The server sends `scene` and `state` before any part starts. */
export const app = /** @type {App} */ (initial);

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export function onUpdate(listener) {
  listeners.push(listener);
}

/** @param {Partial<App>} changes */
export function update(changes = {}) {
  Object.assign(app, changes);
  for (const listener of listeners) listener();
}

/**
 * The classes in the list. One that has just been named is there at once, before it is saved.
 * @returns {LandClass[]}
 */
export function listedClasses() {
  const saved = app.state.classes;
  const unsaved = app.newClasses.filter(({ name }) => !saved.some((entry) => entry.name === name));
  return [...saved, ...unsaved.map((entry) => ({ ...NEW_CLASS, ...entry }))];
}

/** @param {number | null | undefined} id */
export const classWith = (id) => listedClasses().find((entry) => entry.id === id);

/**
 * A class as the screen shows it now, which is how every action names it. The server refuses it if it has changed.
 * @param {number} id
 * @returns {ClassRef}
 */
export const seenClass = (id) =>
  app.newClasses.find((entry) => entry.id === id) ?? { id, name: classWith(id)?.name ?? "" };

/** The classes that the map can show. */
export const mappedClasses = () => app.state.map?.legend ?? [];

/** Whether the map has its own confidence, which comes with its estimate or from the sample's answers. */
export const hasConfidence = () => Boolean(app.state.map?.estimate || app.state.map?.learned);

/** The map would sway the answers that measure it. */
export const isMapHidden = () => app.step === "measure";

/** Select needs the labels in view, so that it never changes one that cannot be seen. */
export const needsLabels = () => app.step === "label" && app.tool === "select";

/** The label that Improve has brought up for review, if any. */
export const labelInReview = () => (app.target && "labelled" in app.target ? app.target : null);

/** The random sample, if one has been drawn. */
export const currentSample = () => ("id" in app.state.measure ? app.state.measure : null);
