// The step Finish: writing the result folder, and what can then be opened. Also the progress of any long job.

import { $, element, fill, fillList, setText, showOrHide, toast } from "./dom.js";
import { act, request, showRefusal } from "./server.js";
import { areSettingsSaved } from "./settings.js";
import { app, currentSample, onUpdate } from "./store.js";

/** @type {Record<JobName, Step>} */
const STEP_OF_JOB = { sample: "measure", measure: "measure", finish: "finish" };
const DOWNLOAD_KEPT_MS = 60_000; // for the browser to save a file before its memory is freed

function explanation() {
  const { finish, map } = app.state;
  if (finish.isCurrent) return `The result is in the folder “${app.scene.folder}”.`;
  if (!map) return "First make a map, with labels of two classes or more.";
  const sentences = [`This writes the map and its report to “${app.scene.folder}”, with the settings on the left.`];
  if (currentSample()?.waiting) sentences.push("It takes in your latest answers too, so the figures may change.");
  return sentences.join(" ");
}

function showJob() {
  const { job, failed } = app.state;
  // The figures say themselves that they are being updated, and should not jump while the user answers.
  const updatesFigures = app.step === "measure" && job?.name === "measure" && Boolean(currentSample()?.assessment);
  $("job").hidden = !job || updatesFigures || (app.step !== "finish" && app.step !== "measure");
  if (job) {
    setText($("job-step"), `${job.step}…`);
    if (job.share === null) $("job-progress").removeAttribute("value"); // which makes the bar indeterminate
    else $("job-progress").value = job.share;
  }
  showOrHide($("failed"), failed && STEP_OF_JOB[failed.job] === app.step ? failed.message : "");
}

/**
 * Fetch a file and have the browser save it. A plain link could not show a refusal.
 * @param {HTMLButtonElement} button
 * @param {string} name
 */
async function download(button, name) {
  button.disabled = true;
  const response = await request(`download/${encodeURIComponent(name)}`);
  if (response?.headers.has("content-disposition")) {
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
  } else if (response) {
    await showRefusal(response);
  }
  button.disabled = false;
}

/** @param {Download} file */
function downloadButton({ name, title }, className = "") {
  const button = element("button", { className }, title, element("span", {}, name));
  button.onclick = () => download(button, name);
  return button;
}

/** @param {Finish} finish */
function showResult({ isCurrent, summary, cautions, downloads }) {
  $("outdated").hidden = isCurrent;
  setText($("summary"), summary);
  fillList($("cautions"), cautions);
  const [archive, ...others] = downloads;
  fill($("archive"), [archive], () => (archive ? [downloadButton(archive, "primary")] : []));
  fill($("downloads"), others, () => others.map((file) => downloadButton(file)));
}

function show() {
  const { finish, job, map } = app.state;
  const isHere = app.step === "finish";
  const isWriting = job?.name === "finish";
  showJob();
  $("finish").hidden = !isHere;
  $("pointer").hidden = isHere;
  setText($("finish-title"), finish.isCurrent ? "Finished" : "Finish the map");
  setText($("finish-text"), explanation());
  fillList($("missing"), finish.isCurrent ? [] : finish.missing);

  // It keeps its place, since a click on it may be what leaves a setting's box, and so saves that setting.
  const button = $("finish-button");
  setText(button, finish.exists ? "Replace the result" : "Write the result");
  button.disabled = !map || isWriting;
  button.classList.toggle("primary", !finish.isCurrent);

  $("products").hidden = !isHere || !finish.exists || isWriting;
  showResult(finish);
}

async function writeResult() {
  if (await areSettingsSaved()) act("finish");
  else toast("Nothing was written. Correct the setting on the left first, or empty its box.", true);
}

export function startFinish() {
  $("finish-button").onclick = writeResult;
  onUpdate(show);
}
