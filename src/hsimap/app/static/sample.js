// The random sample as a whole: drawing, extending, discarding and restoring it, and whether the map learns from it.

import { $, counted, dropFocus, element, fill, number, setText } from "./dom.js";
import { act } from "./server.js";
import { app, currentSample, onUpdate } from "./store.js";

const ADVISED_GROWTH = 1.5;

/**
 * Put an advised size into a box. A size that the user types stays until the advice changes.
 * @param {HTMLInputElement} box
 * @param {{ fewest: number, advised: number, most: number }} sizes
 */
function advise(box, { fewest, advised, most }) {
  if (box.defaultValue !== String(advised)) {
    box.defaultValue = String(advised);
    box.value = box.defaultValue;
  }
  box.min = String(fewest);
  box.max = String(most);
}

function sampleAdvice() {
  if (app.state.job) return "";
  if (!app.state.map) return "First make a map, with labels of two classes or more.";
  return "About 30 for each class give usable intervals. You can add more later.";
}

/** @param {DiscardedSample} discarded */
function discardedItem({ name, points, answered }) {
  const restore = element("button", { className: "link" }, "Restore it");
  restore.onclick = () => act("restore sample", { name });
  return element("li", {}, `You discarded ${counted(points, "point")} with ${number(answered)} answered. `, restore);
}

/** @param {BeforeSample} measure */
function showStart(measure) {
  const { problem, discarded, discardedText } = measure;
  advise($("sample-count"), measure);
  $("draw-sample").hidden = !app.state.map || Boolean(app.state.job || problem);
  setText($("sample-advice"), problem || sampleAdvice());
  fill($("discarded"), discarded, () => discarded.map(discardedItem));
  setText($("discarded-text"), discardedText);
}

/** @param {WithSample} sample */
function showOptions({ learns, points, most }) {
  if (!app.unsaved.length) $("keep-independent").checked = !learns; // a click shows while it is being saved
  const text = learns
    ? "The map learns from your answers. Tick this only if a contract demands reference data that never trained."
    : "The answers only measure the map, as some contracts demand. Untick this for a better map that learns from them.";
  setText($("learning-text"), text);
  const advised = Math.min(most, Math.ceil(ADVISED_GROWTH * points));
  advise($("extended-count"), { fewest: points + 1, advised, most });
}

function show() {
  const { measure } = app.state;
  const isHere = app.step === "measure";
  $("measure-start").hidden = !isHere || "id" in measure;
  $("sample-options").hidden = !isHere || !("id" in measure);
  if ("id" in measure) showOptions(measure);
  else showStart(measure);
}

/**
 * @param {HTMLElement} form
 * @param {() => void} send
 */
function onSubmit(form, send) {
  form.onsubmit = (event) => {
    event.preventDefault();
    dropFocus(); // so that the next key answers
    send();
  };
}

export function startSample() {
  onSubmit($("draw-sample"), () => act("draw sample", { count: $("sample-count").valueAsNumber }));
  onSubmit($("extend-sample"), () =>
    act("extend sample", { sample: currentSample()?.id, count: $("extended-count").valueAsNumber }),
  );
  $("discard-sample").onclick = () => act("discard sample", { sample: currentSample()?.id });
  $("keep-independent").onchange = () => act("set learning", { learns: !$("keep-independent").checked });
  onUpdate(show);
}
