// The step Finish: writing the result folder, and what can then be opened. Also the progress of any long job.

import { $, buttons, element, fillList, inside, setText, showOrHide } from "./dom.js";
import { act, request, showRefusal } from "./server.js";
import { app, currentSample, onUpdate } from "./store.js";

/** @type {Record<JobName, Step>} */
const STEP_OF_JOB = { sample: "measure", measure: "measure", finish: "finish" };
const DOWNLOAD_KEPT_MS = 60_000; // for the browser to save a file before its memory is freed

function explanation() {
  const { finish, map } = app.state;
  const { folder, minArea } = app.scene;
  if (finish.isCurrent) {
    const cleaned = minArea ? ` Unlike this view, it has no patch under ${minArea}.` : "";
    return `The result is in the folder “${folder}”: the map, its confidence, the model and the report.${cleaned}`;
  }
  if (!map) return "First make a map, with labels of two classes or more.";
  const sentences = [
    `This maps the whole scene, and writes the map, its confidence, the model and the report to the folder “${folder}”.`,
  ];
  if (minArea) sentences.push(`Patches under ${minArea} join their neighbours.`);
  if (finish.exists) sentences.push("It replaces the earlier result there.");
  const sample = currentSample();
  if (!sample?.answered) sentences.push("Without a sample, the report gives the estimate.");
  else if (sample.waiting) sentences.push("It takes in your latest answers too, so the figures may change.");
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

function show() {
  const { finish, job, map, failed } = app.state;
  const isHere = app.step === "finish";
  showJob();
  $("finish").hidden = !isHere;
  $("pointer").hidden = isHere;
  setText($("finish-title"), finish.isCurrent ? "Finished" : "Finish the map");
  setText($("finish-text"), explanation());

  const sample = currentSample();
  const isJobComing = sample && sample.answered > 0 && sample.needsMap && !failed; // measure.js starts it
  const canFinish = map && !finish.isCurrent && !job && !isJobComing;
  setText($("finish-button"), finish.exists ? "Replace the result" : "Write the result");
  inside($("finish"), ".buttons").hidden = !canFinish;
  $("earlier-report").hidden = finish.isCurrent || !finish.exists || Boolean(job);

  const showsProducts = isHere && finish.isCurrent && !job;
  $("products").hidden = !showsProducts;
  $("download-areas").hidden = !finish.hasAreas;
  $("cautions").hidden = !showsProducts;
  fillList($("cautions"), finish.cautions);
}

/**
 * Fetch a file and have the browser save it. A plain link could not show a refusal.
 * @param {HTMLButtonElement} button
 */
async function download(button) {
  const path = button.dataset.download ?? "";
  button.disabled = true;
  const response = await request(path);
  if (response?.headers.has("content-disposition")) {
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: path.split("/").pop() }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
  } else if (response) {
    await showRefusal(response);
  }
  button.disabled = false;
}

export function startFinish() {
  $("finish-button").onclick = () => act("finish");
  for (const button of buttons("[data-download]")) button.onclick = () => download(button);
  onUpdate(show);
}
