// The keyboard. The tables name each key as KeyboardEvent.key does, in lower case.

import { classOfDigit, pickClass } from "./classes.js";
import { redo, undo } from "./controls.js";
import { $, dropFocus } from "./dom.js";
import { deleteSuspect, keepSuspect, skipPlace } from "./improve.js";
import { answerPoint, takeBackAnswer } from "./measure.js";
import { app, hasState, update } from "./store.js";
import { cancelTool, currentTool, switchTool } from "./tools.js";
import { panBy, showWhole, zoomBy } from "./view.js";

/** @typedef {Record<string, (() => void) | undefined>} Commands */

const PAN_DISTANCE = 80; // in CSS pixels

function nextPicture() {
  const names = app.scene.pictures.map((picture) => picture.name);
  update({ picture: names[(names.indexOf(app.picture) + 1) % names.length] });
}

/** Take back the last corner of a polygon that is being drawn. Returns whether there was one. */
function takeBackCorner() {
  if (!currentTool().takeBack?.()) return false;
  update();
  return true;
}

function removeCornerOrSelection() {
  if (!takeBackCorner()) currentTool().remove?.();
}

function undoCornerOrEdit() {
  if (!takeBackCorner()) undo();
}

/**
 * Only these repeat while their key is held.
 * @type {Commands}
 */
const VIEW_COMMANDS = {
  "+": () => zoomBy(Math.SQRT2),
  "=": () => zoomBy(Math.SQRT2),
  "-": () => zoomBy(Math.SQRT1_2),
  arrowleft: () => panBy(PAN_DISTANCE, 0),
  arrowright: () => panBy(-PAN_DISTANCE, 0),
  arrowup: () => panBy(0, PAN_DISTANCE),
  arrowdown: () => panBy(0, -PAN_DISTANCE),
};

/** @type {Commands} */
const COMMANDS_IN_EVERY_STEP = {
  " ": () => update({ peeking: true }),
  "?": () => $("help").showModal(),
  home: showWhole,
  i: nextPicture,
  n: () => $("new-name").focus(),
};

/** @type {Record<Step, Commands>} */
const COMMANDS_BY_STEP = {
  label: {
    f: () => switchTool("grow"),
    p: () => switchTool("point"),
    g: () => switchTool("polygon"),
    v: () => switchTool("select"),
    enter: () => currentTool().confirm?.(),
    escape: () => cancelTool(),
    delete: removeCornerOrSelection,
    backspace: removeCornerOrSelection,
  },
  improve: { s: skipPlace, enter: keepSuspect, delete: deleteSuspect, backspace: undo },
  measure: { s: () => answerPoint(null), backspace: takeBackAnswer },
  finish: {},
};

/**
 * The class of a digit key. That goes by the key's place, since Shift turns a digit into another sign, or the reverse.
 * @param {KeyboardEvent} event
 */
function classOfKey(event) {
  const typesOneSign = event.key.length === 1; // unlike the number pad's arrows
  const isDigitKey = /^(Digit|Numpad)\d$/.test(event.code);
  return isDigitKey && typesOneSign ? classOfDigit(Number(event.code.at(-1)), event.shiftKey) : undefined;
}

/** @param {KeyboardEvent} event */
function commandFor(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (key === "z" && !event.shiftKey) return undoCornerOrEdit;
    return key === "y" || key === "z" ? redo : undefined;
  }
  const entry = classOfKey(event);
  if (entry) return () => pickClass(entry.id);
  return VIEW_COMMANDS[key] ?? COMMANDS_IN_EVERY_STEP[key] ?? COMMANDS_BY_STEP[app.step][key];
}

/**
 * Whether the element that has the focus needs this key itself.
 * @param {KeyboardEvent} event
 */
function belongsToFocus({ target, key }) {
  if (!(target instanceof Element) || target === document.body) return false;
  if (target.matches("input:not([type=range], [type=checkbox]), select")) return true;
  return key === " " || key === "Enter" || key === "Home" || key.startsWith("Arrow");
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  if (!hasState() || !event.key || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") dropFocus();
  if (belongsToFocus(event)) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || event.key.toLowerCase() in VIEW_COMMANDS) command();
}

/**
 * After a click on a control, the keys are the page's again. Whoever got there with Tab keeps the focus.
 * @param {MouseEvent} event
 */
function dropFocusAfterClick({ target, detail: clickCount }) {
  if (clickCount === 0 || !(target instanceof Element)) return;
  const control = target.closest("button, input[type=range], input[type=checkbox]");
  if (control instanceof HTMLElement) control.blur();
}

export function startKeys() {
  addEventListener("keydown", onKeyDown);
  addEventListener("keyup", (event) => {
    if (event.key === " " && app.peeking) update({ peeking: false });
  });
  addEventListener("blur", () => update({ peeking: false }));
  addEventListener("click", dropFocusAfterClick);
}
