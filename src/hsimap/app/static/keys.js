// What each key is called on any keyboard, and what it does in each step. input.js decides whether it is the page's.

import { classWithKey, pressClassKey } from "./classes.js";
import { showPicture } from "./controls.js";
import { $ } from "./dom.js";
import { redo, undo } from "./history.js";
import { deleteReviewed, keepReviewed, skipPlace } from "./improve.js";
import { answerCannotTell, goBack, goForward } from "./measure.js";
import { app, update } from "./store.js";
import { cancelTool, currentTool, switchTool, takeBackCorner } from "./tools.js";
import { panBy, showWhole, zoomBy } from "./view.js";

/** @typedef {Record<string, (() => void) | undefined>} Commands */

const PAN_DISTANCE = 80; // in CSS pixels
const CLASS_KEY = /^⇧?\d$/;
const LETTER_OF_ANOTHER_SCRIPT = /^(?!\p{Script=Latin})[\p{L}\p{M}]$/u;

/**
 * The class key, from "1" to "⇧0", that a key of the number pad stands for. With Num Lock off it is an arrow instead.
 * @param {KeyboardEvent} event
 * @param {string} digit
 */
function nameOnNumberPad(event, digit) {
  const typesDigit = event.key === digit;
  if (typesDigit) return event.shiftKey && classWithKey(`⇧${digit}`) ? `⇧${digit}` : digit;
  // Shift turns the digit into an arrow, and Windows then even hides the Shift.
  return event.shiftKey || event.getModifierState("NumLock") ? `⇧${digit}` : event.key.toLowerCase();
}

/**
 * A key's name in the tables below. That is what it types, in lower case. Only a key that types something of no
 * meaning here, such as "!" or a Cyrillic letter, is named by its place on the keyboard.
 * @param {KeyboardEvent} event
 */
export function keyName(event) {
  const [, group, sign] = /^(Key|Digit|Numpad)(.)$/.exec(event.code) ?? [];
  let name = event.key.toLowerCase();
  if (group === "Numpad") name = nameOnNumberPad(event, sign);
  if (group === "Digit" && !/^[\d+-]$/.test(name)) name = event.shiftKey ? `⇧${sign}` : sign;
  if (group === "Key" && LETTER_OF_ANOTHER_SCRIPT.test(name)) name = sign.toLowerCase();
  if (event.ctrlKey || event.metaKey) return event.shiftKey ? `ctrl+shift+${name}` : `ctrl+${name}`;
  return name;
}

function nextPicture() {
  const names = app.scene.pictures.map((picture) => picture.name);
  showPicture(names[(names.indexOf(app.picture) + 1) % names.length]);
}

function removeCornerOrSelection() {
  if (!takeBackCorner()) currentTool().remove?.();
}

/** @type {Commands} */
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
  "ctrl+z": undo,
  "ctrl+shift+z": redo,
  "ctrl+y": redo,
  home: showWhole,
  i: nextPicture,
  n: () => $("new-name").focus(),
};

/** @type {Commands} */
const TOOL_COMMANDS = {
  f: () => switchTool("grow"),
  p: () => switchTool("point"),
  g: () => switchTool("polygon"),
  v: () => switchTool("select"),
};

/** @type {Record<Step, Commands>} */
const COMMANDS_BY_STEP = {
  label: {
    ...TOOL_COMMANDS,
    enter: () => currentTool().confirm?.(),
    escape: () => cancelTool(),
    delete: removeCornerOrSelection,
    backspace: removeCornerOrSelection,
  },
  improve: { s: skipPlace, enter: keepReviewed, delete: deleteReviewed, backspace: undo },
  measure: { s: answerCannotTell, backspace: goBack, enter: goForward },
  finish: {},
};

/** @param {string} key */
export function commandFor(key) {
  if (CLASS_KEY.test(key) && app.step !== "finish") return () => pressClassKey(key);
  return VIEW_COMMANDS[key] ?? COMMANDS_IN_EVERY_STEP[key] ?? COMMANDS_BY_STEP[app.step][key];
}

/** @param {string} key */
export const repeatsWhileHeld = (key) => key in VIEW_COMMANDS;

/** @param {string} key */
export const picksClassOrTool = (key) => app.step === "label" && (key in TOOL_COMMANDS || Boolean(classWithKey(key)));
