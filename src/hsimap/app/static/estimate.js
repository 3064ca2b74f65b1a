// The panel that says how to make a first map, and the one with the map's estimated accuracy and one piece of advice.

import {
  $,
  counted,
  element,
  fill,
  fillList,
  inside,
  setText,
  showFigure,
  showOrHide,
  smallShare,
  swatch,
} from "./dom.js";
import { app, currentSample, hasConfidence, onUpdate } from "./store.js";
import { switchStep } from "./tools.js";

/**
 * The last map that had an estimate, or needed none. Its figures stay, paler, until the newest map has its own.
 * @type {LiveMap | null}
 */
let lastEstimated = null;

/** @param {LiveMap | null} map */
function explanation(map) {
  if (map?.learned) return `It has learned from ${counted(map.learned, "answer")} too. Measure gives its accuracy.`;
  const estimate = map?.estimate;
  if (!estimate) return "Working it out…";
  if (estimate.overall === null) return "Not known yet. It takes two labels of one class that lie apart.";
  return "An estimate for the whole map, from your labels. Only a random sample can measure it.";
}

/** @param {number | null} share */
function changeText(share) {
  if (share === null) return "";
  if (share === 0) return "The last update left the map as it was.";
  return `The last update changed ${smallShare(share)} of the map.`;
}

/** @param {Advice | null | undefined} advice */
function showAdvice(advice) {
  fill($("advice"), [advice, app.step], () => {
    if (!advice || advice.step === app.step) return [];
    const { text, step } = advice;
    if (!step) return [text];
    return [`${text} `, element("button", { className: "link", onclick: () => switchStep(step) }, "Go there")];
  });
}

function showFirstSteps() {
  const { map, classes, fitting } = app.state;
  const isFirstMapComing = fitting && classes.filter((entry) => entry.labels).length > 1;
  $("start").hidden = app.step !== "label" || Boolean(map) || isFirstMapComing;
  $("start-classes").classList.toggle("done", classes.length > 1);
}

/** @param {LiveMap["legend"][number]} entry */
const factsItem = ({ name, colour, facts }) => element("li", {}, swatch(colour), element("b", {}, ` ${name} `), facts);

/** @param {LiveMap["legend"]} legend */
function showFacts(legend) {
  const described = legend.filter(({ facts }) => facts);
  $("facts").hidden = !described.length;
  fill(inside($("facts"), "ul"), described, () => described.map(factsItem));
}

/** @param {LiveMap} map */
function showEstimate(map) {
  const { fitting } = app.state;
  const estimate = lastEstimated?.estimate;
  setText($("estimate-title"), lastEstimated?.learned ? "The map" : "Estimated accuracy");
  showFigure($("estimate-figure"), estimate?.overall, estimate?.range, "Likely range");
  for (const id of ["estimate-figure", "advice"]) $(id).classList.toggle("stale", fitting || !map.advice);
  setText($("estimate-text"), map.problem || explanation(lastEstimated));
  setText($("changed"), changeText(map.changed ?? lastEstimated?.changed ?? null));
  $("changed").classList.toggle("stale", fitting || map.changed === null);
  if (map.advice || !map.learned) showAdvice(lastEstimated?.advice);
  showFacts(map.legend);

  const notes = $("label-notes");
  notes.hidden = !map.notes.length;
  setText(inside(notes, "summary"), `${counted(map.notes.length, "note")} on the labels`);
  fillList(inside(notes, "ul"), map.notes);
}

function show() {
  const { map, problem } = app.state;
  showOrHide($("problem"), problem);
  showFirstSteps();
  const showsMeasuredInstead = app.step === "finish" && Boolean(currentSample()?.assessment?.overall_interval);
  $("estimate").hidden = !map || app.step === "measure" || showsMeasuredInstead;
  $("changed").hidden = app.step !== "label";
  $("advice").hidden = app.step === "finish";
  if (!map || hasConfidence() || map.problem) lastEstimated = map;
  if (map) showEstimate(map);
}

export const startEstimate = () => onUpdate(show);
