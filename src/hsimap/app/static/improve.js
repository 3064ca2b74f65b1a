// The step Improve: one place after another, each answered with one key, and the most doubtful labels for review.

import { $, counted, element, fill, setText, smallShare, swatch, toast } from "./dom.js";
import { undo } from "./history.js";
import { act, ask } from "./server.js";
import { app, classWith, onUpdate, seenClass } from "./store.js";
import { goTo, isTargetSeen, requireSeenTarget } from "./target.js";

const TITLES = { first: "A typical place", hard: "Where a label helps most", doubtful: "A label to review" };

/**
 * The place that the server suggests.
 * @type {Suggestion | null}
 */
let suggestion = null;
/**
 * The label that the user has brought up for review. It is shown instead of the suggestion.
 * @type {Doubtful | null}
 */
let reviewed = null;
/**
 * The `stateKey` for which the suggestion was found.
 * @type {string | null}
 */
let foundFor = null;
let isSearching = false;

/** A key that changes when it is time for another place: after an answer, an undo, or a new map if there is none. */
const stateKey = () => `${app.state.places} ${suggestion ? "" : app.state.map?.number}`;

/** @type {(one: Pixel, other: Pixel | null) => boolean} */
const isSamePixel = (one, other) => one.row === other?.row && one.column === other.column;

async function findPlace() {
  isSearching = true;
  const placesBefore = app.state.places;
  const reply = await ask("next-place");
  isSearching = false;
  if (reply && "refused" in reply) toast(reply.refused, true);
  const isOvertaken = placesBefore !== app.state.places || app.unsaved.length > 0;
  if (!isOvertaken) {
    suggestion = reply && "place" in reply ? reply.place : null;
    foundFor = stateKey();
  }
  show();
}

/**
 * Show the place whose answer was taken back, or without one whichever is next.
 * @param {Suggestion | Doubtful | null} place
 */
export function askAgain(place) {
  reviewed = place?.kind === "doubtful" ? place : null;
  suggestion = place?.kind === "doubtful" ? null : place;
  foundFor = null;
  show();
}

/** @param {Doubtful | null} label */
function review(label) {
  reviewed = label;
  show();
}

/** Go on to the next label in the list, or after the last back to the suggestion. */
function reviewNext() {
  const { doubtful } = app.state.improve.check;
  const index = doubtful.findIndex((label) => isSamePixel(label, reviewed));
  review(index < 0 ? null : (doubtful[index + 1] ?? null));
}

/**
 * @param {Doubtful} label
 * @param {{ class: ClassRef } | { delete: true }} verdict
 */
function sendReview({ row, column, labels, labelled }, verdict) {
  act("review label", { row, column, labels, labelled: seenClass(labelled), ...verdict });
  reviewNext();
}

/** @param {ClassRef | null} answer Null skips the place. */
export function answerPlace(answer) {
  if (!requireSeenTarget()) return;
  if (reviewed) {
    if (answer) sendReview(reviewed, { class: answer });
    else reviewNext();
  } else if (suggestion) {
    const pixel = { row: suggestion.row, column: suggestion.column };
    if (answer) act("answer place", { ...pixel, class: answer });
    else act("skip place", pixel);
    askAgain(null);
  }
}

export const skipPlace = () => answerPlace(null);

export function keepReviewed() {
  if (reviewed) answerPlace(seenClass(reviewed.labelled));
}

export function deleteReviewed() {
  if (reviewed && requireSeenTarget()) sendReview(reviewed, { delete: true });
}

/** @param {Doubtful} label */
const classOf = (label) => classWith(label.labelled) ?? { name: "another class", colour: "transparent" };

/** @param {Suggestion | Doubtful} place */
function reason(place) {
  if (place.kind === "first") return "It stands for one kind of ground in this scene.";
  if (place.kind === "doubtful") return "It may well be right. If it is not, press its class’s key.";
  if (place.novel) return "Its spectrum is unlike anything labelled. It may be a class that you lack.";
  return "The map has little to go on here.";
}

function question() {
  if (reviewed) return `It is labelled ${classOf(reviewed).name}, and resembles ${reviewed.resembles}.`;
  if (suggestion) return "What is at the marked pixel?";
  return foundFor === null ? "Looking for a place…" : "There is no place left to suggest.";
}

function tally() {
  const { answers, changed } = app.state.improve;
  if (!answers) return "";
  const count = `${counted(answers, "answer")} so far`;
  return changed === null ? `${count}.` : `${count}, and ${smallShare(changed)} of the map changed.`;
}

/** @param {Doubtful} label */
function listItem(label) {
  const { name, colour } = classOf(label);
  const text = element("span", {}, `${name}, `, element("span", { className: "soft" }, `resembles ${label.resembles}`));
  const button = element("button", { onclick: () => review(label) }, swatch(colour), text);
  button.ariaPressed = String(isSamePixel(label, reviewed));
  return element("li", {}, button);
}

function showCheck() {
  const { text, doubtful, isDone } = app.state.improve.check;
  setText($("check-text"), text);
  fill($("doubtful"), [doubtful, doubtful.map(classOf), reviewed], () => doubtful.map(listItem));
  $("check").ariaBusy = String(!isDone);
}

function show() {
  const isHere = app.step === "improve";
  $("improve").hidden = !isHere;
  $("check").hidden = !isHere;
  if (!isHere) {
    suggestion = null;
    reviewed = null;
    foundFor = null;
    return;
  }
  if (!isSearching && !app.unsaved.length && foundFor !== stateKey() && !app.gone) findPlace();
  const place = reviewed ?? suggestion;
  goTo(place);
  setText($("improve-title"), place ? TITLES[place.kind] : "Improve");
  setText($("improve-question"), question());
  setText($("improve-why"), place ? reason(place) : "");
  setText($("improve-tally"), tally());
  $("improve-verdicts").hidden = !reviewed;
  $("improve-back").disabled = !app.state.history.improve.undo && !app.unsaved.length;
  $("improve").ariaBusy = String(!isTargetSeen());
  showCheck();
}

export function startImprove() {
  $("improve-skip").onclick = skipPlace;
  $("improve-back").onclick = undo;
  $("improve-keep").onclick = keepReviewed;
  $("improve-delete").onclick = deleteReviewed;
  onUpdate(show);
}
