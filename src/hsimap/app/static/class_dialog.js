// The dialog in which a class is renamed, recoloured, merged or deleted.
// It acts on the classes as they were when it opened, so the server refuses what another tab has overtaken.

import { $, counted, setText, showOrHide, toast } from "./dom.js";
import { act } from "./server.js";
import { app, classWith, seenClass } from "./store.js";

/** @type {{ edited: ClassRef, colour: string, others: ClassRef[] }} */
let opened;
let isSending = false;

/** Only one of the two buttons works at a time, so that nobody takes Save for a merge. */
function offerMergeOrSave() {
  const isMerging = Boolean($("merge-into").value);
  $("merge").disabled = !isMerging;
  $("save-class").disabled = isMerging;
}

/** @param {number} id */
export function openClassDialog(id) {
  const entry = classWith(id);
  if (!entry) return;
  const others = app.state.classes.filter((other) => other.id !== id).map((other) => seenClass(other.id));
  $("class-name").value = entry.name;
  $("class-colour").value = entry.colour;
  $("class-problem").hidden = true;
  opened = { edited: seenClass(id), colour: $("class-colour").value, others };

  const choices = others.map((other, index) => new Option(other.name, String(index)));
  $("merge-into").replaceChildren(new Option("Merge it into…", ""), ...choices);
  $("merge-row").hidden = !others.length;
  offerMergeOrSave();

  setText($("delete-class"), entry.labels ? `Delete with ${counted(entry.labels, "label")}` : "Delete");
  $("class-dialog").showModal();
  $("class-name").select();
}

/**
 * Send an action on the dialog's class. The dialog closes, or else shows why the action was refused.
 * @param {string} action
 */
async function submit(action, values = {}) {
  if (isSending) return;
  isSending = true;
  const { refused } = await act(action, { class: opened.edited, ...values }, { quiet: true });
  isSending = false;
  showOrHide($("class-problem"), refused ?? "");
  if (refused) return;
  $("class-dialog").close();
  if (app.step !== "label") toast("To undo a change of a class, go to Label. Here, Undo takes back answers.");
}

/** @param {SubmitEvent} event */
function saveChanges(event) {
  event.preventDefault();
  const name = $("class-name").value;
  const colour = $("class-colour").value;
  submit("change class", {
    name: name === opened.edited.name ? undefined : name,
    colour: colour === opened.colour ? undefined : colour,
  });
}

export function startClassDialog() {
  $("class-form").onsubmit = saveChanges;
  $("merge-into").onchange = offerMergeOrSave;
  $("merge").onclick = () => submit("merge classes", { into: opened.others[Number($("merge-into").value)] });
  $("delete-class").onclick = () => submit("delete class");
}
