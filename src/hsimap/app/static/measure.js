// The step Measure: the points of the random sample, each answered with one key, and the list of the answers.

import { $, element, fill, inside, number, setText, swatch, toast } from "./dom.js";
import { act } from "./server.js";
import { app, classWith, currentSample, onUpdate, update } from "./store.js";
import { goTo, isTargetSeen, requireSeenTarget } from "./target.js";

const CANNOT_TELL = "?";

/**
 * The id of the point that the list was last scrolled to.
 * @type {number | null}
 */
let scrolledTo = null;

/**
 * The sample's points, with those answers too that are still on their way to the server.
 * @returns {SamplePoint[]}
 */
function answeredPoints() {
  const unsaved = new Map(app.unsaved.map(({ values }) => [values.point, values.answer]));
  return app.points.map((point) => {
    const answer = unsaved.get(point.id);
    if (!answer) return point;
    if (answer === CANNOT_TELL) return { ...point, answer, class: null };
    return { ...point, answer: answer.name, class: answer.id };
  });
}

/** @param {SamplePoint[]} points */
const firstOpen = (points) => points.find((point) => point.answer === null);

/**
 * The points up to the last that has an answer, and the next to ask. The others stay hidden, since a sample is only
 * random if nobody chooses which of its points to answer.
 * @param {SamplePoint[]} points
 */
function reached(points) {
  const lastAnswered = points.findLastIndex((point) => point.answer !== null);
  const next = points.findIndex((point) => point.answer === null);
  return points.slice(0, Math.max(lastAnswered, next) + 1);
}

/** The point that will be asked after the marked one, whose image is worth loading ahead. */
export const upcomingPoint = () =>
  app.step === "measure" ? firstOpen(answeredPoints().filter(({ id }) => id !== app.pointId)) : undefined;

/** @param {number | null} pointId Null goes to the first point without an answer. */
export function goToPoint(pointId) {
  update({ pointId });
}

/** @param {ClassRef | "?"} answer */
export function answerPoint(answer) {
  const point = app.points.find(({ id }) => id === app.pointId);
  if (!currentSample()) {
    toast("Draw a sample first.");
  } else if (!point) {
    toast("The sample is complete. To change an answer, click it in the list.");
  } else if (requireSeenTarget()) {
    act("answer point", { point: point.id, row: point.row, column: point.column, answer });
    goToPoint(null);
  }
}

export const answerCannotTell = () => answerPoint(CANNOT_TELL);

/**
 * Move along the list, which changes no answer. Past its end is the next point to ask.
 * @param {1 | -1} offset
 */
function move(offset) {
  const points = reached(answeredPoints());
  const index = app.pointId === null ? points.length : points.findIndex(({ id }) => id === app.pointId);
  goToPoint(points[Math.max(0, index + offset)]?.id ?? null);
}

export const goBack = () => move(-1);
export const goForward = () => move(1);

/** @param {SamplePoint} point */
function answerText({ answer }) {
  return answer === CANNOT_TELL ? "Cannot tell" : (answer ?? "Not answered");
}

/**
 * A row is only built anew when it changes, since there may be thousands.
 * @param {SamplePoint[]} points
 */
function showList(points) {
  const list = $("points");
  while (list.children.length > points.length) list.lastElementChild?.remove();
  while (list.children.length < points.length) list.append(element("li", {}, element("button")));
  points.forEach((point, index) => {
    const button = inside(list.children[index], "button");
    const colour = classWith(point.class)?.colour ?? "transparent";
    fill(button, [point.answer, colour], () => [
      element("span", { className: "count" }, number(index + 1)),
      swatch(colour),
      element("span", { className: point.class === null ? "name soft" : "name" }, answerText(point)),
    ]);
    button.onclick = () => goToPoint(point.id);
    button.ariaPressed = String(point.id === app.pointId);
    if (point.id === app.pointId && point.id !== scrolledTo) {
      requestAnimationFrame(() => button.scrollIntoView({ block: "nearest" })); // once the other panels have their size
    }
  });
  scrolledTo = app.pointId;
}

/** @param {SamplePoint | undefined} point */
function question(point) {
  if (!point) return "";
  if (point.answer === null) return "What is at the marked pixel?";
  return `Answered: ${answerText(point)}`;
}

/**
 * @param {SamplePoint[]} points
 * @param {SamplePoint | undefined} point The marked one.
 */
function showQuestion(points, point) {
  const index = point ? points.indexOf(point) : points.length;
  const progress = `Point ${number(index + 1)} of ${number(points.length)}`;
  setText($("measure-title"), point ? progress : "The sample is complete");
  $("measure-progress").max = points.length;
  $("measure-progress").value = points.filter(({ answer }) => answer !== null).length;
  setText($("measure-question"), question(point));
  $("measure-back").disabled = index === 0;
  $("measure-unknown").hidden = !point;
  $("measure-forward").hidden = !point || point.answer === null;
  $("measure-done").hidden = Boolean(point);
  $("measure-ask").ariaBusy = String(Boolean(point) && !isTargetSeen());
}

function show() {
  const isAsking = app.step === "measure" && Boolean(currentSample());
  $("measure-ask").hidden = !isAsking;
  $("answers").hidden = !isAsking;
  if (app.step !== "measure") {
    scrolledTo = null;
    return;
  }
  const points = answeredPoints();
  const point = points.find(({ id }) => id === app.pointId) ?? firstOpen(points);
  app.pointId = point?.id ?? null;
  goTo(point ?? null);
  showList(reached(points));
  if (isAsking) showQuestion(points, point);
}

export function startMeasure() {
  $("measure-unknown").onclick = answerCannotTell;
  $("measure-back").onclick = goBack;
  $("measure-forward").onclick = goForward;
  onUpdate(show);
}
