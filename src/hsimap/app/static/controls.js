// The bars around the canvas: steps, tools, layers, zoom and scale.

import { $, buttons, element, fillList, inside, number, setText, toast } from "./dom.js";
import { app, isMapHidden, needsLabels, onUpdate, update } from "./store.js";
import { currentTool, switchStep, switchTool } from "./tools.js";
import { onViewChange, showWhole, view, zoomBy } from "./view.js";

const LONGEST_SCALE_BAR = 110; // in CSS pixels

/** @type {Record<Exclude<Step, "label">, string>} */
const HINTS = {
  improve: "Answer with a class’s key, or click the class. If none fits, add one. Hold Space to see the bare image.",
  measure: "Judge the marked pixel alone. Answer with a class’s key, or click the class. If none fits, add one.",
  finish: "You can go back and label more at any time.",
};

function hint() {
  if (app.step === "label") return currentTool().hint();
  if (app.step === "measure" && !app.target) return "";
  if (app.target && "answer" in app.target && app.target.answer) return "To change this answer, press a class’s key.";
  return HINTS[app.step];
}

function showTools() {
  $("tools").hidden = app.step !== "label";
  for (const button of buttons("[data-tool]")) button.ariaPressed = String(button.dataset.tool === app.tool);
  $("tolerance-control").hidden = app.step !== "label" || app.tool !== "grow";
  $("tolerance").value = String(app.tolerance);
  $("delete-selected").hidden = !app.selected.length;
  setText($("tool-hint"), hint());
}

const aboutPicture = () => app.scene.pictures.find(({ name }) => name === app.picture)?.about ?? "";

/**
 * Change the image, and say what its colours are.
 * @param {string} picture
 */
export function showPicture(picture) {
  update({ picture });
  toast(aboutPicture());
}

function showLayers() {
  $("overlay-controls").hidden = isMapHidden();
  $("map-hidden").hidden = !isMapHidden();
  for (const button of buttons("[data-overlay]")) button.ariaPressed = String(button.dataset.overlay === app.overlay);
  const shownOverlay = app.state.map && !isMapHidden() ? app.overlay : null;
  $("key-confidence").hidden = shownOverlay !== "confidence";
  $("key-novel").hidden = shownOverlay !== "novel";
  $("picture").value = app.picture;
  $("picture").title = aboutPicture();
  $("opacity").value = String(app.opacities[app.overlay]);
  $("show-labels").checked = app.showLabels || needsLabels();
  $("show-labels").disabled = needsLabels();
}

function show() {
  for (const button of buttons("nav button")) button.ariaCurrent = String(button.dataset.step === app.step);
  showTools();
  showLayers();
  if (!app.gone) $("gone").close();
  else if (!$("gone").open) $("gone").showModal();
}

/** @param {number} length In metres, or in pixels if the scene has no size on the ground. */
function lengthText(length) {
  if (!app.scene.pixelMetres) return `${number(length, length < 1 ? 1 : 0)} px`;
  return length < 1000 ? `${Number(length.toPrecision(1))} m` : `${number(length / 1000)} km`;
}

/** Show the longest bar that fits and is 1, 2 or 5 times a power of ten. */
function showScaleBar() {
  const pixelSize = app.scene.pixelMetres ?? 1;
  const longest = (LONGEST_SCALE_BAR / view.scale) * pixelSize;
  const power = 10 ** Math.floor(Math.log10(longest));
  const length = [5 * power, 2 * power].find((candidate) => candidate <= longest) ?? power;
  inside($("scale"), "i").style.width = `${(length / pixelSize) * view.scale}px`;
  setText(inside($("scale"), "span"), lengthText(length));
}

function describeScene() {
  const { name, rows, columns, bands, pictures, notes, labelsFile } = app.scene;
  const whereSaved = `Every edit is saved in ${labelsFile}`;
  document.title = `${name} – hsimap`;
  setText($("scene-name"), name);
  $("saved").title = whereSaved;
  setText($("gone-text"), `Every edit that was shown as saved is in ${labelsFile}.`);
  const size = `${number(rows)} rows, ${number(columns)} columns and ${number(bands)} bands.`;
  fillList($("scene-notes"), [size, `${whereSaved}.`, ...notes]);
  $("picture").append(...pictures.map((picture) => new Option(picture.title, picture.name)));
  $("about-layers").prepend(
    ...pictures.flatMap((picture) => [element("dt", {}, picture.title), element("dd", {}, picture.about)]),
  );
}

/**
 * @param {Overlay} overlay
 * @param {number} opacity Each overlay has its own.
 */
function showOverlay(overlay, opacity) {
  update({ overlay, opacities: { ...app.opacities, [overlay]: opacity } });
}

function listenToButtons() {
  for (const button of buttons("[data-step]")) {
    const step = /** @type {Step} */ (button.dataset.step);
    button.onclick = () => {
      if (step !== app.step) switchStep(step);
    };
  }
  for (const button of buttons("[data-tool]")) {
    button.onclick = () => switchTool(/** @type {ToolName} */ (button.dataset.tool));
  }
  for (const button of buttons("[data-overlay]")) {
    const overlay = /** @type {Overlay} */ (button.dataset.overlay);
    button.onclick = () => showOverlay(overlay, app.opacities[overlay] || 0.5); // whoever picks one wants to see it
  }
  for (const button of buttons("[data-close]")) button.onclick = () => button.closest("dialog")?.close();
  $("open-help").onclick = () => $("help").showModal();
  $("delete-selected").onclick = () => currentTool().remove?.();
  $("zoom-in").onclick = () => zoomBy(2);
  $("zoom-out").onclick = () => zoomBy(1 / 2);
  $("zoom-all").onclick = showWhole;
}

function listenToInputs() {
  $("picture").onchange = () => showPicture($("picture").value);
  $("opacity").oninput = () => showOverlay(app.overlay, $("opacity").valueAsNumber);
  $("tolerance").oninput = () => update({ tolerance: $("tolerance").valueAsNumber });
  $("show-labels").onchange = () => update({ showLabels: $("show-labels").checked });
}

export function startControls() {
  describeScene();
  listenToButtons();
  listenToInputs();
  $("gone").oncancel = (event) => event.preventDefault(); // Esc must not close it
  onUpdate(show);
  onViewChange(showScaleBar);
}
