// The list of classes: picking one, or answering with it, and naming a new one.

import { openClassDialog } from "./class_dialog.js";
import { $, counted, element, fill, inside, number, setText, swatch, toast } from "./dom.js";
import { answerPlace } from "./improve.js";
import { answerPoint } from "./measure.js";
import { act } from "./server.js";
import { app, listedClasses, onUpdate, seenClass, update } from "./store.js";
import { askForName } from "./tools.js";

const DIGITS = [..."1234567890"];
/** The keys of the first twenty classes. */
const KEYS = [...DIGITS, ...DIGITS.map((digit) => `⇧${digit}`)];

/** A class has a negative id until the server has given it one. */
let lastUnsavedId = 0;

/**
 * @param {string} key
 * @returns {LandClass | undefined}
 */
export const classWithKey = (key) => listedClasses()[KEYS.indexOf(key)];

/**
 * Do what a class's key, or a click on it, does in the current step.
 * @param {number} id
 */
function pickClass(id) {
  if (app.step === "improve") {
    answerPlace(seenClass(id));
  } else if (app.step === "measure") {
    answerPoint(seenClass(id));
  } else {
    if (app.selected.length) act("relabel", { labels: app.selected, class: seenClass(id) });
    update({ classId: id });
  }
}

/** @param {string} key */
export function pressClassKey(key) {
  const entry = classWithKey(key);
  if (entry) {
    pickClass(entry.id);
  } else if (listedClasses().length) {
    toast(`No class has the key ${key}. Press N to name a new one.`, true);
    if (app.step === "label") update({ classId: null }); // the user has meant another than the picked one
  } else {
    askForName();
  }
}

/**
 * @param {LandClass} entry
 * @param {number} index
 */
function listItem({ id, name, colour }, index) {
  const pick = element(
    "button",
    { className: "pick", onclick: () => pickClass(id) },
    element("kbd", {}, KEYS[index] ?? ""),
    swatch(colour),
    element("span", { className: "name" }, name),
    element("span", { className: "count" }),
  );
  const edit = element(
    "button",
    { className: "icon", ariaLabel: `Edit ${name}`, title: "Rename, recolour, merge or delete", disabled: id < 0 },
    $("pencil").content.cloneNode(true),
  );
  edit.onclick = () => openClassDialog(id);
  return element("li", {}, pick, edit);
}

/**
 * Update those parts of a class's item that change with every label.
 * @param {Element} item
 * @param {LandClass} entry
 */
function showCounts(item, entry) {
  const pick = inside(item, ".pick");
  pick.ariaPressed = String(app.step === "label" && entry.id === app.classId);
  pick.title = `${entry.name}: ${counted(entry.labels, "label")}, ${counted(entry.pixels, "pixel")}`;
  if (entry.spectra) pick.title += `, and ${number(entry.spectra)} in the library`;
  const count = inside(item, ".count");
  setText(count, number(entry.labels));
  count.classList.toggle("few", entry.labels + entry.spectra < 2);
}

function hint() {
  const { map, settings } = app.state;
  if (!listedClasses().length) return "Type a name such as Water or Forest, and press Enter.";
  if (app.step !== "label") return "";
  if (!map) return "Each class needs two labels that lie apart, and more are better.";
  return settings.merges.length ? "The map shows some classes as one. Finish sets which." : "";
}

function show() {
  const classes = listedClasses();
  const list = $("classes");
  const appearance = classes.map(({ id, name, colour }) => [id, name, colour]);
  $("class-list").hidden = app.step === "finish";
  fill(list, appearance, () => classes.map(listItem));
  classes.forEach((entry, index) => showCounts(list.children[index], entry));
  $("count-heading").hidden = !classes.length;
  setText($("class-hint"), hint());
}

/**
 * The new class is listed and picked at once. Any edit that uses it waits its turn, and by then has its real id.
 * @param {SubmitEvent} event
 */
async function addClass(event) {
  event.preventDefault();
  const box = $("new-name");
  const name = box.value.trim();
  if (!name) {
    box.focus();
    return;
  }
  box.value = "";
  if (app.step !== "label") box.blur(); // so that the next key answers
  lastUnsavedId -= 1;
  const added = { id: lastUnsavedId, name };
  update({ newClasses: [...app.newClasses, added], classId: added.id });
  $("classes").scrollTop = $("classes").scrollHeight;

  const { made } = await act("add class", { name });
  const saved = app.state.classes.find((entry) => entry.id === made);
  if (app.classId === added.id) app.classId = saved?.id ?? null;
  if (saved) Object.assign(added, { id: saved.id, name: saved.name });
  update({ newClasses: app.newClasses.filter((other) => other !== added) });
}

export function startClasses() {
  $("new-class").onsubmit = addClass;
  onUpdate(show);
}
