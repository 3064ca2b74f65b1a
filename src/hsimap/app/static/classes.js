// The list of classes, and the dialog in which one is renamed, recoloured, merged or deleted.

import { $, counted, dropFocus, element, fill, inside, number, setText, showOrHide, swatch, toast } from "./dom.js";
import { answerPlace } from "./improve.js";
import { answerPoint } from "./measure.js";
import { act } from "./server.js";
import { app, classWith, onUpdate, update } from "./store.js";

// The keys 1 to 9 and 0 stand for the first ten classes, and with Shift for the next ten.
const DIGITS = 10;

/**
 * The class that the dialog is open for.
 * @type {number | null}
 */
let dialogClassId = null;

/** @param {number} index A class's place in the list. */
function keyText(index) {
  if (index >= 2 * DIGITS) return "";
  const digit = (index + 1) % DIGITS;
  return index < DIGITS ? `${digit}` : `⇧${digit}`;
}

/**
 * @param {number} digit
 * @param {boolean} withShift
 * @returns {LandClass | undefined}
 */
export function classOfDigit(digit, withShift) {
  const index = digit === 0 ? DIGITS - 1 : digit - 1;
  return app.state.classes[withShift ? index + DIGITS : index];
}

/**
 * Do what a class's key, or a click on it, does in the current step.
 * @param {number} id
 */
export function pickClass(id) {
  if (app.step === "improve") {
    answerPlace(id);
  } else if (app.step === "measure") {
    answerPoint(id);
  } else {
    if (app.selected.length) act("relabel", { labels: app.selected, class: id });
    update({ classId: id });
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
    element("kbd", {}, keyText(index)),
    swatch(colour),
    element("span", { className: "name" }, name),
    element("span", { className: "count" }),
  );
  const edit = element("button", { className: "change", ariaLabel: `Edit ${name}` }, "Edit");
  edit.onclick = () => openDialog(id);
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
  const { classes, map } = app.state;
  if (!classes.length) return "Type a name such as Water or Forest, and press Enter.";
  if (app.target) return "Answer with a class’s key, or click it. If none fits, add one.";
  return map ? "" : "Each class needs two labels that lie apart, and more are better.";
}

function show() {
  const { classes } = app.state;
  const list = $("classes");
  const appearance = classes.map(({ id, name, colour }) => [id, name, colour]);
  fill(list, appearance, () => classes.map(listItem));
  classes.forEach((entry, index) => showCounts(list.children[index], entry));
  $("count-heading").hidden = !classes.length;
  setText($("class-hint"), hint());
}

/** Only one of the two buttons works at a time, so that nobody takes Save for a merge. */
function offerMergeOrSave() {
  const isMerging = Boolean($("merge-into").value);
  $("merge").disabled = !isMerging;
  $("save-class").disabled = isMerging;
}

/** @param {number} id */
function openDialog(id) {
  const entry = classWith(id);
  if (!entry) return;
  dialogClassId = id;
  $("class-name").value = entry.name;
  $("class-colour").value = entry.colour;
  $("class-problem").hidden = true;

  const others = app.state.classes.filter((other) => other.id !== id);
  const choices = others.map((other) => new Option(other.name, String(other.id)));
  $("merge-into").replaceChildren(new Option("Merge it into…", ""), ...choices);
  $("merge-row").hidden = !others.length;
  offerMergeOrSave();

  setText($("delete-class"), entry.labels ? `Delete with ${counted(entry.labels, "label")}` : "Delete");
  $("class-dialog").showModal();
  $("class-name").select();
}

/**
 * Send an action on the dialog's class. The dialog closes, or else shows why the action was refused.
 * @param {string} action
 */
async function submitDialog(action, values = {}) {
  const { refused } = await act(action, { class: dialogClassId, ...values }, { quiet: true });
  showOrHide($("class-problem"), refused ?? "");
  if (!refused) $("class-dialog").close();
}

/**
 * The box for a new name keeps the focus, so a class's key may land in it. That must not label another class.
 * @param {PointerEvent} event
 */
function beforeClickOnImage(event) {
  const box = $("new-name");
  const typed = box.value.trim();
  if (document.activeElement !== box || !typed) return;
  box.blur();
  const meantClass = /^\d$/.test(typed) ? classOfDigit(Number(typed), false) : undefined;
  if (meantClass) {
    box.value = "";
    update({ classId: meantClass.id });
  } else {
    event.stopPropagation();
    toast(`Nothing was labelled, since “${typed}” is still in the box for a new class. Add it, or click again.`, true);
  }
}

/** @param {SubmitEvent} event */
async function addClass(event) {
  event.preventDefault();
  const box = $("new-name");
  const name = box.value;
  if (!name.trim()) {
    box.focus();
    return;
  }
  box.value = "";
  if (app.target) box.blur(); // so that the next key answers
  const { made, refused } = await act("add class", { name });
  if (refused) box.value ||= name;
  else update({ classId: made });
  $("classes").scrollTop = $("classes").scrollHeight;
}

export function startClasses() {
  $("stage").addEventListener("pointerdown", beforeClickOnImage, { capture: true });
  $("new-class").onsubmit = addClass;
  $("class-form").onsubmit = (event) => {
    event.preventDefault();
    submitDialog("change class", { name: $("class-name").value, colour: $("class-colour").value });
  };
  $("merge-into").onchange = offerMergeOrSave;
  $("merge").onclick = () => submitDialog("merge classes", { into: Number($("merge-into").value) });
  $("delete-class").onclick = () => submitDialog("delete class");
  $("class-dialog").onclose = dropFocus;
  onUpdate(show);
}
