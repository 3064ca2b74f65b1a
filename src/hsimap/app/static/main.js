// Starts each part of the page, and then follows the server.

import { startCanvas } from "./canvas.js";
import { startClassDialog } from "./class_dialog.js";
import { startClasses } from "./classes.js";
import { startControls } from "./controls.js";
import { startEstimate } from "./estimate.js";
import { startFinish } from "./finish.js";
import { startHistory } from "./history.js";
import { startImprove } from "./improve.js";
import { startInput } from "./input.js";
import { startMeasure } from "./measure.js";
import { startMeasured } from "./measured.js";
import { startMemory } from "./memory.js";
import { startPointer } from "./pointer.js";
import { startSample } from "./sample.js";
import { ask, follow, takeState } from "./server.js";
import { startSettings } from "./settings.js";
import { app, update } from "./store.js";
import { startView } from "./view.js";

const [scene, first] = await Promise.all([ask("scene"), ask("state", { version: -1, revision: 0 })]);
if (!scene || "refused" in scene) throw new Error(scene?.refused ?? "The app has stopped.");
if (!first || "refused" in first || !first.state) throw new Error("The app has sent no state.");
app.scene = scene;
app.state = first.state;
startMemory();
takeState(first.state);

startView();
startCanvas();
startPointer();
startControls();
startHistory();
startClasses();
startClassDialog();
startEstimate();
startImprove();
startSample();
startMeasure();
startMeasured();
startSettings();
startFinish();
startInput();
update();
document.body.inert = false;
follow();
