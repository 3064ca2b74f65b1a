// The step Improve: one place after another, each answered with one key.

import { $, setText, toast } from "./dom.js";
import { act, ask } from "./server.js";
import { app, classWith, currentSuggestion, onUpdate } from "./store.js";
import { goTo } from "./target.js";

const TITLES = { first: "A typical place", hard: "Where a label helps most", suspect: "This label looks wrong" };

/**
 * The `stateKey` for which the place on show was found.
 * @type {string | null}
 */
let foundFor = null;
let isSearching = false;

/** A key that changes when it is time for another place: after an answer, an undo, or a new map if there is none. */
const stateKey = () => `${app.state.places} ${app.target ? "" : app.state.map?.number}`;

/** The place that a key would answer. There is none while an answer is on its way, so that none is answered unseen. */
function answerablePlace() {
  const isSettled = !isSearching && !app.unsaved.length && foundFor === stateKey();
  return app.step === "improve" && isSettled ? currentSuggestion() : null;
}

async function findPlace() {
  isSearching = true;
  const placesBefore = app.state.places;
  const reply = await ask("next-place");
  if (reply && "refused" in reply) toast(reply.refused, true);
  const isStillHere = app.step === "improve";
  if (isStillHere) goTo(reply && "place" in reply ? reply.place : null);
  foundFor = isStillHere && placesBefore === app.state.places ? stateKey() : null;
  isSearching = false;
  show();
}

/** @param {number} classId */
export function answerPlace(classId) {
  const place = answerablePlace();
  if (!place) return;
  const point = { row: place.row, column: place.column, class: classId };
  if (place.kind === "first") act("add point", point);
  else if (place.kind === "hard") act("label suggestion", point);
  else if (classId === place.labelled) skipPlace();
  else act("relabel", { labels: place.label_ids, class: classId });
}

export function skipPlace() {
  const place = answerablePlace();
  if (place) act("skip place", { row: place.row, column: place.column });
}

export function keepSuspect() {
  if (answerablePlace()?.kind === "suspect") skipPlace();
}

export function deleteSuspect() {
  const place = answerablePlace();
  if (place?.kind === "suspect") act("delete label", { labels: place.label_ids });
}

/** @param {Suggestion} place */
function reason(place) {
  if (place.kind === "first") return "It stands for one kind of ground in this scene. Skip it if you cannot tell.";
  if (place.kind === "suspect") return "If it is another class, press that one’s key.";
  if (place.novel) return "Its spectrum is unlike anything labelled. It may be a class that you lack.";
  return "The map has little to go on here. Skip it if you cannot tell.";
}

/** @param {number | null} classId */
const nameOf = (classId) => classWith(classId)?.name ?? "another class";

/** @param {Suggestion | null} place */
function question(place) {
  if (!place) return isSearching ? "Looking for a place…" : "There is no place left to suggest.";
  if (place.kind !== "suspect") return "What is at the marked pixel?";
  return `It is labelled ${nameOf(place.labelled)}, but by the other labels it looks like ${nameOf(place.mapped)}.`;
}

function show() {
  $("improve").hidden = app.step !== "improve";
  if (app.step !== "improve") {
    foundFor = null;
    return;
  }
  if (!isSearching && foundFor !== stateKey() && !app.gone) findPlace();
  const place = currentSuggestion();
  const isSuspect = place?.kind === "suspect";
  setText($("improve-title"), place ? TITLES[place.kind] : "Improve");
  setText($("improve-question"), question(place));
  setText($("improve-why"), place ? reason(place) : "");
  $("improve-keep").hidden = !isSuspect;
  $("improve-delete").hidden = !isSuspect;
  $("improve-skip").hidden = !place || isSuspect;
  $("improve").ariaBusy = String(!answerablePlace());
}

export function startImprove() {
  $("improve-skip").onclick = skipPlace;
  $("improve-keep").onclick = keepSuspect;
  $("improve-delete").onclick = deleteSuspect;
  onUpdate(show);
}
