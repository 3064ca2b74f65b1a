// The bars around the canvas: steps, history, tools, layers, zoom and scale.

import { $, buttons, fillList, inside, number, setText, toast } from "./dom.js";
import { act } from "./server.js";
import { app, isMapHidden, onUpdate, update } from "./store.js";
import { currentTool, switchStep, switchTool } from "./tools.js";
import { onViewChange, showWhole, view, zoomBy } from "./view.js";

const LONGEST_SCALE_BAR = 110; // in CSS pixels

export function undo() {
  if (app.state.undo) act("undo");
}

export function redo() {
  if (app.state.redo) act("redo");
}

function savedText() {
  if (app.gone) return "Stopped";
  if (app.unsaved.length) return "Saving…";
  return app.state.classes.length ? "All saved" : "";
}

function hint() {
  if (app.step === "finish") return "You can go back and label more at any time.";
  if (app.target && app.step === "improve") return "Drag and zoom to look around. Hold Space to see the bare image.";
  if (app.target && app.step === "measure") return "Judge the marked pixel alone. Drag and zoom to look around.";
  return currentTool().hint();
}

/**
 * @param {HTMLButtonElement} button
 * @param {string} verb
 * @param {string | null} editTitle
 */
function showHistoryButton(button, verb, editTitle) {
  button.disabled = !editTitle;
  button.title = editTitle ? `${verb}: ${editTitle}` : "";
}

function showHeader() {
  for (const button of buttons("nav button")) button.ariaCurrent = String(button.dataset.step === app.step);
  showHistoryButton($("undo"), "Undo", app.state.undo);
  showHistoryButton($("redo"), "Redo", app.state.redo);
  setText($("saved"), savedText());
}

function showTools() {
  $("tools").hidden = app.step !== "label";
  for (const button of buttons("[data-tool]")) button.ariaPressed = String(button.dataset.tool === app.tool);
  $("tolerance-control").hidden = app.step !== "label" || app.tool !== "grow";
  $("tolerance").value = String(app.tolerance);
  $("delete-selected").hidden = !app.selected.length;
  setText($("tool-hint"), hint());
}

function showLayers() {
  $("overlay-controls").hidden = isMapHidden();
  $("map-hidden").hidden = !isMapHidden();
  for (const button of buttons("[data-overlay]")) button.ariaPressed = String(button.dataset.overlay === app.overlay);
  const shownOverlay = app.state.map && !isMapHidden() ? app.overlay : null;
  $("key-confidence").hidden = shownOverlay !== "confidence";
  $("key-novel").hidden = shownOverlay !== "novel";
  $("picture").value = app.picture;
  $("opacity").value = String(app.opacity);
  $("show-labels").checked = app.showLabels;
}

function show() {
  document.body.inert = false;
  showHeader();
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
  const { name, rows, columns, bands, pictures, notes, greeting, labelsFile } = app.scene;
  const whereSaved = `Every edit is saved in ${labelsFile}`;
  document.title = `${name} – hsimap`;
  setText($("scene-name"), name);
  $("saved").title = whereSaved;
  setText($("gone-text"), `Every edit that was shown as saved is in ${labelsFile}.`);
  const size = `${number(rows)} rows, ${number(columns)} columns and ${number(bands)} bands.`;
  fillList($("scene-notes"), [size, `${whereSaved}.`, ...notes]);
  $("picture").append(...pictures.map((picture) => new Option(picture.title, picture.name)));

  const wasGreeted = sessionStorage.getItem(location.pathname); // so that a reload does not greet again
  if (greeting && !wasGreeted) toast(greeting);
  sessionStorage.setItem(location.pathname, "greeted");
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
    button.onclick = () => update({ overlay, opacity: app.opacity || 0.5 }); // whoever picks one wants to see it
  }
  for (const button of buttons("[data-close]")) button.onclick = () => button.closest("dialog")?.close();
  $("undo").onclick = undo;
  $("redo").onclick = redo;
  $("open-help").onclick = () => $("help").showModal();
  $("delete-selected").onclick = () => currentTool().remove?.();
  $("zoom-in").onclick = () => zoomBy(2);
  $("zoom-out").onclick = () => zoomBy(1 / 2);
  $("zoom-all").onclick = showWhole;
}

function listenToInputs() {
  $("picture").onchange = () => {
    update({ picture: $("picture").value });
    $("picture").blur();
  };
  $("opacity").oninput = () => update({ opacity: $("opacity").valueAsNumber });
  $("tolerance").oninput = () => update({ tolerance: $("tolerance").valueAsNumber });
  $("show-labels").onchange = () => update({ showLabels: $("show-labels").checked });
}

export function startControls() {
  describeScene();
  listenToButtons();
  listenToInputs();
  $("gone").oncancel = (event) => event.preventDefault(); // Esc must not close it
  addEventListener("beforeunload", (event) => {
    if (app.unsaved.length) event.preventDefault();
  });
  onUpdate(show);
  onViewChange(showScaleBar);
}
