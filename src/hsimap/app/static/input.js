// The one owner of keys and clicks. It decides what each is meant for, before any part of the page sees it.
//
// - A key is the page's, unless the user is typing, or has just reached a control with Tab and now works it.
// - A double click is one action. Only an element that is marked data-repeats gets the second click too.

import { $, dropFocus } from "./dom.js";
import { commandFor, keyName, picksClassOrTool, repeatsWhileHeld } from "./keys.js";
import { update } from "./store.js";

const TEXT_BOXES = "input:not([type]), input[type=number]";
const KEYS_OF_BUTTONS = [" ", "enter"];
const KEYS_OF_LISTS_AND_SLIDERS = [...KEYS_OF_BUTTONS, "home", "arrowleft", "arrowright", "arrowup", "arrowdown"];
const KEYS_THAT_EDIT_TEXT = ["enter", "backspace", "delete"];
const MODIFIERS = ["shift", "control", "meta", "capslock"];

const nameBox = $("new-name");
/**
 * The keys that have made the text in the box for a new class.
 * @type {string[]}
 */
let keysInNameBox = [];
let isTabbing = false;
/**
 * What the first click of the latest series has hit. A key ends the series.
 * @type {EventTarget | null}
 */
let firstClicked = null;
let isRepeat = false;

/** Whether the click that is being handled is the second, or a later one, of a double click. */
export const isRepeatedClick = () => isRepeat;

/**
 * Whether the element that has the focus needs this key itself.
 * @param {KeyboardEvent} event
 * @param {string} key
 */
function belongsToFocus(event, key) {
  const { target } = event;
  if (!(target instanceof Element) || target === document.body) return false;
  if (target === nameBox && !nameBox.value) {
    const typesSign = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
    return typesSign || KEYS_THAT_EDIT_TEXT.includes(key);
  }
  if (target.matches(TEXT_BOXES)) return true;
  const ownKeys = target.matches("select, [type=range]") ? KEYS_OF_LISTS_AND_SLIDERS : KEYS_OF_BUTTONS;
  return isTabbing && ownKeys.includes(key);
}

/**
 * The box for a new class keeps the focus for the next name, so keys that were meant for the page may land in it.
 * If it holds nothing but keys of classes and tools when the user leaves it, carry them out.
 */
function leaveNameBox() {
  const keys = keysInNameBox;
  if (document.activeElement !== nameBox) return;
  nameBox.blur();
  if (keys.length !== nameBox.value.length || !keys.every(picksClassOrTool)) return;
  nameBox.value = "";
  for (const key of keys) commandFor(key)?.();
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  if (!event.key || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  const key = keyName(event);
  if (MODIFIERS.includes(event.key.toLowerCase())) return;
  firstClicked = null;
  if (key === "tab") isTabbing = true;
  if (key === "escape") {
    leaveNameBox();
    dropFocus();
    nameBox.value = "";
  } else if (belongsToFocus(event, key)) {
    if (event.target === nameBox) keysInNameBox = nameBox.value ? [...keysInNameBox, key] : [key];
    return;
  }
  const command = commandFor(key);
  if (!command) return;
  event.preventDefault();
  dropFocus();
  if (!event.repeat || repeatsWhileHeld(key)) command();
}

/** @param {PointerEvent} event */
function onPointerDown({ target }) {
  isTabbing = false;
  if (target instanceof Node && !$("new-class").contains(target)) leaveNameBox();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const { target, detail: clickCount } = event;
  if (!(target instanceof Element)) return;
  isRepeat = clickCount > 1 && firstClicked !== null;
  const repeating = target.closest("[data-repeats]");
  if (!isRepeat && clickCount > 0) firstClicked = repeating ?? target;
  if (isRepeat && repeating !== firstClicked) {
    event.preventDefault();
    event.stopPropagation();
  }
  const keepsFocus = document.activeElement?.matches(`${TEXT_BOXES}, select, dialog *`) || (repeating && isTabbing);
  if (!keepsFocus) dropFocus();
}

export function startInput() {
  addEventListener("keydown", onKeyDown);
  addEventListener("keyup", (event) => {
    if (event.key === " ") update({ peeking: false });
  });
  addEventListener("blur", () => update({ peeking: false }));
  addEventListener("pointerdown", onPointerDown, { capture: true });
  addEventListener("click", onClick, { capture: true });
  addEventListener("close", dropFocus, { capture: true }); // of any dialog
}
