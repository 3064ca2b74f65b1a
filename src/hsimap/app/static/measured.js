// The figures that the sample's answers give: the measured accuracy, and each class's area.

import { $, counted, element, fill, number, percent, setText, showFigure, showOrHide } from "./dom.js";
import { act } from "./server.js";
import { app, currentSample, onUpdate } from "./store.js";

/**
 * The revision for which the whole scene's map was last asked for, so that a failure is not tried again and again.
 * @type {number | null}
 */
let mapRequestedAt = null;

/** @param {string[][]} rows The cells of a table, whose first row and first column are headings. */
function tableRows(rows) {
  return rows.map(([name, ...cells], index) => {
    const figures = cells.map((text) => element(index ? "td" : "th", {}, text));
    return element("tr", {}, element("th", { title: name }, name), ...figures);
  });
}

/**
 * Say what the figures rest on.
 * @param {WithSample} sample
 * @param {Assessment} assessment
 */
function basisText({ cannotTell }, { answered, held_out: heldOut }) {
  const sentences = [`From ${counted(answered, "point")} of a stratified random sample.`];
  if (heldOut) sentences.push("The map learned from them, so each was judged by a model that had not seen it.");
  if (cannotTell) {
    sentences.push(`You could not tell ${number(cannotTell)} more. If those are hard ones, the figure is too good.`);
  }
  return sentences.join(" ");
}

/** @param {Assessment | null} assessment */
function earlierMapText(assessment) {
  if (typeof assessment?.before_sample !== "number") return "";
  const ends = (assessment.before_sample_interval ?? []).map((end) => percent(end));
  const interval = ends.length ? ` (${ends.join(" to ")})` : "";
  return `Before the sample: ${percent(assessment.before_sample)}${interval}, measured independently.`;
}

/** @param {WithSample} sample */
function nextUpdateText({ isCurrent, lacking, waiting }) {
  if (!isCurrent) return "Updating the figures…";
  if (lacking && app.step === "measure") return `Next update after ${counted(lacking, "more answer")}.`;
  return waiting ? `These figures lack ${counted(waiting, "recent answer")}, which the written result will have.` : "";
}

/** @param {WithSample} sample */
function whyNoFigures({ needsMap, isCurrent, problem, lacking, assessment }) {
  if (needsMap) return "The figures follow when the whole scene has been mapped again.";
  if (problem) return problem;
  if (assessment && !isCurrent) return "Updating the figures…";
  if (lacking) return `The first figures come after ${counted(lacking, "more answer")}.`;
  return assessment?.notes[0] ?? "";
}

/** @param {WithSample} sample */
function showFigures(sample) {
  const figures = sample.assessment?.overall_interval ? sample.assessment : null;
  showFigure($("measured-figure"), figures?.overall, figures?.overall_interval, "95% interval");
  showOrHide($("measured-before"), earlierMapText(figures));
  fill($("areas"), figures, () => tableRows(figures?.areaRows ?? []));
  fill($("zone-sizes"), figures, () => tableRows(figures?.zoneRows ?? []));
  setText($("measured-text"), figures ? basisText(sample, figures) : whyNoFigures(sample));
  showOrHide($("measured-next"), figures ? nextUpdateText(sample) : "");
  for (const id of ["measured-figure", "measured-before", "areas", "zone-sizes"]) {
    $(id).classList.toggle("stale", !sample.isCurrent);
  }
  $("measured").ariaBusy = String(!sample.isCurrent);
}

/**
 * The figures are those of the whole scene's map, so have that made if its labels or answers have changed.
 * @param {WithSample} sample
 */
function requestMapIfNeeded(sample) {
  const { job, map, revision } = app.state;
  const wantsFigures = app.step === "measure" || (app.step === "finish" && sample.answered > 0);
  if (wantsFigures && sample.needsMap && map && !job && mapRequestedAt !== revision) {
    mapRequestedAt = revision;
    act("measure");
  }
}

function show() {
  const sample = currentSample();
  const showsInFinish = app.step === "finish" && Boolean(sample?.assessment?.overall_interval);
  $("measured").hidden = !sample || !(app.step === "measure" || showsInFinish);
  if (!sample) return;
  showFigures(sample);
  requestMapIfNeeded(sample);
}

export const startMeasured = () => onUpdate(show);
