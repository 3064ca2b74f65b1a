// Talking to the server. Addresses are relative, so each carries the secret.

import { toast } from "./dom.js";
import { app, hasState, update } from "./store.js";

const RETRY_MS = 2000;
const FORBIDDEN = 403; // a later run of the app, with another secret, has the port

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
 * Take in a state, unless a newer one has overtaken it. The caller then calls update().
 * @param {State} state
 */
function takeState(state) {
  if (hasState()) {
    if (state.version < app.state.version || state.revision < app.state.revision) return;
    if (state.outsideEdits > app.state.outsideEdits) {
      toast("Another program has changed the files. You now see its changes.");
    }
  }
  app.state = state;
  app.labels = state.labels ?? app.labels;
  app.selected = app.selected.filter((id) => app.labels.some((label) => label.id === id));
  const classStillExists = state.classes.some((entry) => entry.id === app.classId);
  if (!classStillExists) app.classId = state.classes[0]?.id ?? null;
}

/** @type {Promise<ActionReply>} */
let lastAction = Promise.resolve({});

/**
 * Send an action, once those before it are done. The reply has `refused` if nothing was done.
 * @param {string} action One of the names in actions.py.
 * @param {object} values
 * @param {object} [options]
 * @param {Shape | null} [options.shape] It is drawn until the edit is saved.
 * @param {boolean} [options.quiet] The caller shows any refusal itself.
 */
export function act(action, values = {}, { shape = null, quiet = false } = {}) {
  const edit = { shape };
  update({ unsaved: [...app.unsaved, edit] });
  lastAction = lastAction.then(async () => {
    const body = JSON.stringify({ action, ...values, revision: app.state.revision });
    const answer = await ask("action", {}, { method: "POST", body });
    /** @type {ActionReply} */
    const reply = answer ?? { refused: "Your last edit may not be saved." };
    if (reply.state) takeState(reply.state);
    update({ unsaved: app.unsaved.filter((other) => other !== edit) });
    if (reply.refused && !quiet) toast(reply.refused, true);
    if (reply.notice) toast(reply.notice);
    return reply;
  });
  return lastAction;
}

/** Follow the server for good, by long polling. A browser allows few connections, so a hidden tab holds none. */
export async function follow() {
  for (;;) {
    if (document.hidden && hasState()) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
      continue;
    }
    const { version, revision } = hasState() ? app.state : { version: -1, revision: 0 };
    const reply = await ask("state", { version, revision });
    const newState = reply && "state" in reply ? reply.state : null;
    if (newState) takeState(newState);
    if (newState || (reply && app.gone)) update({ gone: false });
    if (!reply || "refused" in reply) await new Promise((wake) => setTimeout(wake, RETRY_MS));
  }
}
