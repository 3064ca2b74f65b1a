// Talking to the server. Addresses are relative, so each carries the secret.

import { askUser, toast } from "./dom.js";
import { app, update } from "./store.js";

const RETRY_MS = 2000;
const FORBIDDEN = 403; // a later run of the app, with another secret, has the port

const pause = () => new Promise((wake) => setTimeout(wake, RETRY_MS));

/**
 * Returns the response, or null if the server has gone.
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} options
 */
export async function request(path, query = {}, options = {}) {
  const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await fetch(`${path}?${parameters}`, options).catch(() => null);
  if (response && response.status !== FORBIDDEN) return response;
  update({ gone: true });
  return null;
}

/**
 * Returns the JSON reply, or null if the server has gone.
 * @template {keyof Replies} Path
 * @param {Path} path
 * @param {Query} [query]
 * @param {RequestInit} [options]
 * @returns {Promise<Replies[Path] | Refusal | null>}
 */
export async function ask(path, query, options) {
  const response = await request(path, query, options);
  if (!response) return null;
  return response.json().catch(() => ({ refused: "The server's reply broke off." }));
}

/**
 * Show why the server sent JSON in place of the file that was asked for.
 * @param {Response} response
 */
export async function showRefusal(response) {
  /** @type {Refusal} */
  const { refused } = await response.json();
  toast(refused, true);
}

/**
 * The class that stays picked in a state. A merge passes the pick on, and a deletion leaves none.
 * @param {State} state
 */
function classStillPicked({ classes, mergedInto }) {
  if (app.classId === null) return null;
  const exists = [...classes, ...app.newClasses].some((entry) => entry.id === app.classId);
  return exists ? app.classId : (mergedInto[app.classId] ?? null);
}

/**
 * Take in a state, unless a newer one has overtaken it. The caller then calls update().
 * @param {State} state
 */
export function takeState(state) {
  if (state.version < app.state.version || state.revision < app.state.revision) return;
  if (state.outsideEdits > app.state.outsideEdits) {
    toast("Another program has changed the files. You now see its changes.");
  }
  app.state = state;
  app.labels = state.labels ?? app.labels;
  app.points = state.points ?? app.points;
  app.selected = app.selected.filter((id) => app.labels.some((label) => label.id === id));
  app.classId = classStillPicked(state);
}

/**
 * Send an edit until the server has carried it out or refused it for good, or the user gives it up.
 * Its key keeps the server from carrying it out twice.
 * @param {Edit} edit
 * @returns {Promise<ActionReply>}
 */
async function deliver(edit) {
  const { action, key, step, values } = edit;
  while (app.unsaved.includes(edit)) {
    const body = JSON.stringify({ ...values, action, key, step, revision: app.state.revision });
    /** @type {ActionReply | null} */
    const reply = await ask("action", {}, { method: "POST", body });
    if (reply?.state) takeState(reply.state);
    if (!reply || reply.kind === "unsaved") {
      if (reply && app.unsaved.includes(edit)) update({ saveProblem: reply.refused });
      await pause();
    } else if (reply.kind === "question" || reply.kind === "choice") {
      const answer = await askUser(reply.refused ?? "", reply.choices);
      if (answer === null) break;
      Object.assign(values, reply.kind === "choice" ? { field: answer } : { confirmed: true });
    } else {
      return reply;
    }
  }
  return { isGivenUp: true };
}

/** @type {Promise<ActionReply>} */
let lastAction = Promise.resolve({});

/**
 * Send an action, once those before it are done. The reply has `refused` or `isGivenUp` if nothing was done.
 * @param {string} action One of the names in actions.py.
 * @param {Edit["values"]} values
 * @param {object} [options]
 * @param {Shape | null} [options.shape] It is drawn until the edit is saved.
 * @param {boolean} [options.quiet] The caller shows any refusal itself.
 */
export function act(action, values = {}, { shape = null, quiet = false } = {}) {
  const edit = { action, key: crypto.randomUUID(), step: app.step, values: { ...values }, shape };
  lastAction = lastAction.then(async () => {
    const reply = await deliver(edit);
    update({ unsaved: app.unsaved.filter((other) => other !== edit), saveProblem: "" });
    if (reply.refused && !quiet) toast(reply.refused, true);
    if (reply.notice) toast(reply.notice);
    return reply;
  });
  const done = lastAction; // a listener may send a further action
  update({ unsaved: [...app.unsaved, edit] });
  return done;
}

/** Follow the server for good, by long polling. A browser allows few connections, so a hidden tab holds none. */
export async function follow() {
  for (;;) {
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
      continue;
    }
    const { version, revision } = app.state;
    const reply = await ask("state", { version, revision });
    const newState = reply && "state" in reply ? reply.state : null;
    if (newState) takeState(newState);
    if (newState || (reply && app.gone)) update({ gone: false });
    if (!reply || "refused" in reply) await pause();
  }
}
