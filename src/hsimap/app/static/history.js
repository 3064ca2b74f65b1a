// Undo and redo, by key or by button. Each step has its own history, and Finish has none.

import { $, setText, toast } from "./dom.js";
import { askAgain } from "./improve.js";
import { goToPoint } from "./measure.js";
import { act } from "./server.js";
import { app, onUpdate, update } from "./store.js";
import { currentTool, takeBackCorner } from "./tools.js";

/**
 * Have the server undo or redo, and return to the place whose answer that has changed.
 * It is asked even if the history seems empty, since an edit may be on its way.
 * @param {"undo" | "redo"} action
 */
async function travel(action) {
  const { step } = app;
  if (step === "finish") {
    toast(`Go to the step whose work you want to ${action}.`);
    return;
  }
  const { refused, isGivenUp, place, point } = await act(action);
  if (refused || isGivenUp || step !== app.step) return;
  if (step === "improve") askAgain(place ?? null);
  if (step === "measure" && typeof point === "number") goToPoint(point);
}

export function undo() {
  if (!takeBackCorner()) travel("undo");
}

export function redo() {
  travel("redo");
}

/**
 * @param {HTMLButtonElement} button
 * @param {string | null | undefined} editTitle
 */
function showButton(button, editTitle) {
  button.disabled = !editTitle && (!app.unsaved.length || app.step === "finish");
  button.title = editTitle ? `${button.ariaLabel}: ${editTitle}` : "";
}

function savedText() {
  const count = app.unsaved.length;
  if (count && (app.gone || app.saveProblem)) return `${count} not saved`;
  if (app.gone) return "Stopped";
  if (count) return "Saving…";
  if (currentTool().isDrawing?.()) return "Drawing…";
  return app.state.classes.length ? "All saved" : "";
}

function show() {
  const history = app.step === "finish" ? null : app.state.history[app.step];
  showButton($("undo"), currentTool().isDrawing?.() ? "the last corner" : history?.undo);
  showButton($("redo"), history?.redo);
  setText($("saved"), savedText());
  $("saved").classList.toggle("danger", app.gone || Boolean(app.saveProblem));
  $("unsaved").hidden = !app.saveProblem;
  setText($("unsaved-text"), app.saveProblem);
}

export function startHistory() {
  $("undo").onclick = undo;
  $("redo").onclick = redo;
  $("give-up").onclick = () => update({ unsaved: [], saveProblem: "" });
  addEventListener("beforeunload", (event) => {
    if (app.unsaved.length) event.preventDefault();
  });
  onUpdate(show);
}
