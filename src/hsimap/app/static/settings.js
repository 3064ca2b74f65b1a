// The settings of the finished map: its title, minimum area, merged classes, study area and districts.
// Each is saved as soon as it is changed, and the live map follows.

import { $, counted, dropFocus, element, fill, inside, setText, showOrHide, swatch } from "./dom.js";
import { act } from "./server.js";
import { app, classWith, mappedClasses, onUpdate, seenClass } from "./store.js";

const MOST_FILE_MB = 48;

/** @type {[box: HTMLInputElement, setting: "title" | "author" | "imageDate" | "minArea"][]} */
const TEXTS = [
  [$("title"), "title"],
  [$("author"), "author"],
  [$("image-date"), "imageDate"],
  [$("min-area"), "minArea"],
];

/** @type {Promise<unknown>} */
let lastChange = Promise.resolve();

/**
 * Show why a setting was refused, under its field, or that it no longer is.
 * @param {Element} control
 * @param {string | undefined} refused
 */
function showProblem(control, refused) {
  showOrHide(inside(/** @type {Element} */ (control.closest(".setting")), ".alert"), refused ?? "");
}

/**
 * @param {Element} control
 * @param {string} action
 * @param {Edit["values"]} values
 */
async function change(control, action, values) {
  const { refused } = await act(action, values, { quiet: true });
  showProblem(control, refused);
  return refused;
}

/**
 * A text that was refused stays in its box, to be put right.
 * @param {HTMLInputElement} box
 * @param {string} setting
 */
async function saveText(box, setting) {
  box.ariaInvalid = "true"; // until the server has accepted it
  box.ariaInvalid = String(Boolean(await change(box, "change settings", { [setting]: box.value })));
  show();
}

/** Wait for the latest change. Returns whether each box shows what is saved, and else goes to one that does not. */
export async function areSettingsSaved() {
  await lastChange;
  const refused = TEXTS.find(([box]) => box.ariaInvalid === "true");
  refused?.[0].focus();
  return !refused;
}

// Merged classes

/** @param {Settings["merges"]} merges */
const withSeenClasses = (merges) => merges.map(({ name, classes }) => ({ name, classes: classes.map(seenClass) }));

/**
 * @param {string} text
 * @param {string} name What the button removes.
 * @param {() => void} remove
 */
function removableItem(text, name, remove) {
  const button = element("button", { className: "icon", ariaLabel: `Remove ${name}`, onclick: remove }, "×");
  return element("li", {}, element("span", {}, text), button);
}

/** @param {Settings["merges"][number]} merge */
function mergeItem({ name, classes }) {
  const text = `${name} = ${classes.map((id) => classWith(id)?.name).join(" + ")}`;
  return removableItem(text, name, () => {
    const others = app.state.settings.merges.filter((other) => other.name !== name);
    lastChange = change($("merges"), "change settings", { merges: withSeenClasses(others) });
  });
}

function openMergeDialog() {
  const merged = app.state.settings.merges.flatMap(({ classes }) => classes);
  const offered = app.state.classes.filter(({ id }) => !merged.includes(id));
  const choices = offered.map((entry) => ({ entry, box: element("input", { type: "checkbox" }) }));
  $("merge-members").replaceChildren(
    ...choices.map(({ entry, box }) => element("label", {}, box, swatch(entry.colour), entry.name)),
  );
  $("merged-name").value = "";
  $("merged-problem").hidden = true;
  $("merged-form").onsubmit = (event) => {
    event.preventDefault();
    const classes = choices.filter(({ box }) => box.checked).map(({ entry: { id, name } }) => ({ id, name }));
    addMerge($("merged-name").value, classes);
  };
  $("merged-dialog").showModal();
}

/**
 * @param {string} name
 * @param {ClassRef[]} classes
 */
async function addMerge(name, classes) {
  const merges = [...withSeenClasses(app.state.settings.merges), { name, classes }];
  const { refused } = await act("change settings", { merges }, { quiet: true });
  showOrHide($("merged-problem"), refused ?? "");
  if (!refused) $("merged-dialog").close();
}

// The study area and the districts

/**
 * @param {File} file
 * @returns {Promise<{ name: string, data: string }>}
 */
function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split("base64,")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/**
 * @param {HTMLInputElement} picker
 * @param {string} action
 */
async function sendFiles(picker, action) {
  const chosen = [...(picker.files ?? [])];
  picker.value = ""; // so that the same file can be chosen again
  if (!chosen.length) return;
  if (chosen.reduce((bytes, file) => bytes + file.size, 0) > MOST_FILE_MB * 1e6) {
    showProblem(picker, `That is more than ${MOST_FILE_MB} MB. Save only the polygons around this scene.`);
    return;
  }
  const files = await Promise.all(chosen.map(encoded)).catch(() => null);
  if (files) await change(picker, action, { files });
  else showProblem(picker, "The browser could not read that file.");
}

/**
 * @param {HTMLElement} list
 * @param {string | null} text That of the chosen file, if any.
 * @param {"area" | "zones"} setting
 */
function showFile(list, text, setting) {
  const remove = () => (lastChange = change(list, `set ${setting}`, { files: [] }));
  const name = setting === "area" ? "the study area" : "the districts";
  fill(list, text, () => (text ? [removableItem(text, name, remove)] : []));
}

/** @param {NonNullable<Settings["zones"]>} zones */
const zonesText = ({ name, field, count }) => `${name}: ${counted(count, "district")}${field ? ` by ${field}` : ""}`;

function showLegend() {
  const legend = mappedClasses().map(({ name, colour }) => ({ name, colour }));
  fill($("legend"), legend, () => legend.map(({ name, colour }) => element("li", {}, swatch(colour), name)));
}

function show() {
  const { settings, classes } = app.state;
  $("settings").hidden = app.step !== "finish";
  for (const [box, setting] of TEXTS) {
    if (document.activeElement !== box && box.ariaInvalid !== "true") box.value = settings[setting];
  }
  $("title").placeholder = settings.defaultTitle;
  fill($("merges"), withSeenClasses(settings.merges), () => settings.merges.map(mergeItem));
  $("add-merge").disabled = classes.length < 2;
  showFile($("area"), settings.area?.name ?? null, "area");
  showFile($("zones"), settings.zones && zonesText(settings.zones), "zones");
  setText($("choose-area"), settings.area ? "Change…" : "Choose…");
  setText($("choose-zones"), settings.zones ? "Change…" : "Choose…");
  showLegend();
}

/**
 * @param {HTMLElement} button
 * @param {HTMLInputElement} picker
 * @param {string} action
 */
function listenToPicker(button, picker, action) {
  picker.accept = app.scene.polygonEndings.join(",");
  picker.onchange = () => (lastChange = sendFiles(picker, action));
  button.onclick = () => picker.click();
}

export function startSettings() {
  for (const [box, setting] of TEXTS) {
    box.onchange = () => (lastChange = saveText(box, setting));
    box.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) dropFocus();
    };
  }
  $("add-merge").onclick = openMergeDialog;
  listenToPicker($("choose-area"), $("area-file"), "set area");
  listenToPicker($("choose-zones"), $("zones-file"), "set zones");
  onUpdate(show);
}
