// Starts each part of the page, and then follows the server.

import { startCanvas } from "./canvas.js";
import { startClasses } from "./classes.js";
import { startControls } from "./controls.js";
import { startEstimate } from "./estimate.js";
import { startFinish } from "./finish.js";
import { startImprove } from "./improve.js";
import { startKeys } from "./keys.js";
import { startMeasure } from "./measure.js";
import { ask, follow } from "./server.js";
import { app } from "./store.js";
import { startView } from "./view.js";

const scene = await ask("scene");
if (!scene || "refused" in scene) throw new Error(scene?.refused ?? "The app has stopped.");
app.scene = scene;
app.picture = scene.pictures[0].name;

startView();
startCanvas();
startControls();
startClasses();
startEstimate();
startImprove();
startMeasure();
startFinish();
startKeys();
follow();
