// The types of the page's scripts, for `make lint`. No browser loads this file.

// Geometry

/** [x, y] in pixels of the cube: x is the column, and y the row. */
type Place = [x: number, y: number];
/** [x, y] in CSS pixels from the top left of the canvas. */
type ScreenPoint = [x: number, y: number];

interface Pixel {
  row: number;
  column: number;
}

/** A rectangle of pixels, without its bottom row and its right column. */
type PixelWindow = { top: number; left: number; bottom: number; right: number };

interface Shape {
  points?: Place[];
  lines?: Place[][];
  /** The outlines and holes of its polygons. */
  rings?: Place[][];
  /** Whether it is a single polygon, whose corners can be dragged. */
  reshapable?: boolean;
  class?: number | null;
}

interface Label extends Shape {
  id: number;
}

// What the server sends. See state.py and routes.py.

type Interval = [low: number, high: number];
/** One value for each band, or null where there is none. */
type Spectrum = (number | null)[];

/** The facts that do not change while the app runs. */
interface Scene {
  name: string;
  rows: number;
  columns: number;
  bands: number;
  /** The step on the screen for one column, and that for one row, which put north at the top. */
  northUp: [number, number, number, number];
  pixelMetres: number | null;
  tileSide: number;
  /** The level at which one tile holds the whole scene. At level n a tile's pixel is 2ⁿ of the cube's wide. */
  coarsest: number;
  pictures: { name: string; title: string; finest: number }[];
  /** The wavelength, or else the number, of each band in a spectrum. */
  axis: number[];
  axisUnit: "nm" | "band";
  folder: string;
  labelsFile: string;
  /** The largest window of a map that may be asked for at once. */
  mostWindowPixels: number;
  minArea: string | null;
  notes: string[];
  greeting: string;
}

/** All that can change. */
interface State {
  /** It rises with every change. */
  version: number;
  /** It rises with every change of the saved files. */
  revision: number;
  /** How often another program has changed those files. */
  outsideEdits: number;
  classes: LandClass[];
  /** Null if the page has those of this revision. */
  labels: Label[] | null;
  /** A digest that changes when a place has been answered or skipped. */
  places: string;
  /** The titles of the edits that can be undone and redone next. */
  undo: string | null;
  redo: string | null;
  /** Whether the map is still that of earlier labels or answers. */
  fitting: boolean;
  progress: [step: string, share: number] | null;
  map: LiveMap | null;
  problem: string;
  job: { name: JobName; step: string; share: number | null } | null;
  failed: { job: JobName; message: string } | null;
  measure: BeforeSample | WithSample;
  finish: { exists: boolean; isCurrent: boolean; hasAreas: boolean; cautions: string[] };
}

type JobName = "sample" | "measure" | "finish";

interface MappedClass {
  id: number;
  name: string;
  colour: string;
}

/** A class, with its numbers of labels, labelled pixels and library spectra. */
interface LandClass extends MappedClass {
  labels: number;
  pixels: number;
  spectra: number;
}

interface LiveMap {
  /** It rises with every fit. */
  number: number;
  /** The overview has every `step`-th pixel. `read` is the share of it that is there so far. */
  overview: { step: number; shape: [rows: number, columns: number]; read: number };
  /** The share of the scene that differs from the map before. */
  changed: number | null;
  estimate: { overall: number | null; range: Interval | null } | null;
  /** How many of the sample's answers it has learned from. With any, it has no estimate. */
  learned: number;
  /** Its classes that only those answers have, such as one that was deleted. */
  otherClasses: MappedClass[];
  /** Whether the labels have been checked for mistakes. */
  isChecked: boolean;
  problem: string;
  advice: Advice | null;
  notes: string[];
}

interface Advice {
  text: string;
  step?: Step;
}

/** The step Measure, with the smallest and the advised size of a sample. */
interface BeforeSample {
  problem: string;
  fewest: number;
  advised: number;
}

interface WithSample {
  points: number;
  answered: number;
  next: (Pixel & { id: number }) | null;
  /** Whether the map learns from the answers. If not, the sample is independent. */
  learns: boolean;
  /** How many of the answered points have no class. */
  cannotTell: number;
  /** How many answers were given, changed or taken back since the last batch, and do not count yet. */
  waiting: number;
  /** How many more answers the next figures need. */
  lacking: number;
  /** Whether the whole scene has yet to be mapped with the newest labels, and any answers that it learns from. */
  needsMap: boolean;
  /** Whether the figures are those of the newest batch of answers. */
  isCurrent: boolean;
  problem: string;
  assessment: Assessment | null;
}

/** The part of assessment.json that the page shows. */
interface Assessment {
  overall: number | null;
  overall_interval: Interval | null;
  /** How many of the points also trained the map. If any did, the next two are the earlier map's accuracy. */
  held_out: number;
  before_sample: number | null;
  before_sample_interval: Interval | null;
  answered: number;
  total_ha: number | null;
  classes: {
    name: string;
    area_share: number;
    area_share_interval: Interval | null;
    area_ha: number;
    area_ha_interval: Interval | null;
  }[];
  notes: string[];
}

/** A place that Improve goes to. See improving.py. */
interface Suggestion extends Pixel {
  kind: "first" | "hard" | "suspect";
  mapped: number | null;
  novel: boolean;
  labelled: number | null;
  label_ids: number[];
}

/** The reply for each address that sends JSON. */
interface Replies {
  scene: Scene;
  state: { state: State | null };
  pixel: { spectrum: Spectrum | null; coordinates: string[] };
  "class-spectra": Record<number, Spectrum | null>;
  field: Shape;
  "next-place": { place: Suggestion | null };
  action: ActionReply;
}

interface ActionReply {
  state?: State;
  /** The id of the class or label that the action made. */
  made?: number | null;
  notice?: string;
  refused?: string;
}

interface Refusal {
  refused: string;
}

type Query = Record<string, string | number>;

// The page

type Step = "label" | "improve" | "measure" | "finish";
type ToolName = "grow" | "point" | "polygon" | "select";
type Overlay = "map" | "confidence" | "novel";

/** All that the page knows. */
interface App {
  scene: Scene;
  state: State;
  labels: Label[];
  step: Step;
  tool: ToolName;
  /** The base-2 logarithm of the tolerance with which a field is grown. */
  tolerance: number;
  /** The class that new labels get. */
  classId: number | null;
  /** The ids of the selected labels. */
  selected: number[];
  /** The name of the picture of the scene that is shown. */
  picture: string;
  overlay: Overlay;
  opacity: number;
  showLabels: boolean;
  /** Whether Space is held, to show the bare image. */
  peeking: boolean;
  /** The pixel that Improve or Measure asks about. */
  target: Suggestion | WithSample["next"];
  /** The edits on their way to the server, each with any shape that stands in for it. */
  unsaved: { shape: Shape | null }[];
  /** Whether the server has stopped answering. */
  gone: boolean;
}

/** A tool of the step Label. The canvas and the keys call whichever of these it has. */
interface Tool {
  hint(): string;
  /** The pointer has moved, or has left the canvas. */
  hover?(at: ScreenPoint | null): void;
  cursor?(at: ScreenPoint): string;
  click?(at: ScreenPoint, event: MouseEvent): void;
  /** Returns what a drag from here does. Null leaves it to pan. */
  startDrag?(start: ScreenPoint): Drag | null;
  confirm?(): void;
  /** Takes back the last corner, and returns whether there was one. */
  takeBack?(): boolean;
  remove?(): void;
  cancel?(): void;
  /** Draws what is under way. */
  draw?(context: CanvasRenderingContext2D): void;
}

interface Drag {
  move(at: ScreenPoint): void;
  end?(at: ScreenPoint): void;
}

/** A picture of a part of the scene, whose pixels are `step` of the cube's wide. */
interface Piece {
  picture: ImageBitmap | HTMLCanvasElement;
  top: number;
  left: number;
  step: number;
}

/** The elements of index.html that are more than a plain HTMLElement to the scripts. */
interface ElementsById {
  canvas: HTMLCanvasElement;
  spectra: SVGSVGElement;
  "class-dialog": HTMLDialogElement;
  gone: HTMLDialogElement;
  help: HTMLDialogElement;
  "class-colour": HTMLInputElement;
  "class-name": HTMLInputElement;
  "keep-independent": HTMLInputElement;
  "new-name": HTMLInputElement;
  opacity: HTMLInputElement;
  "sample-count": HTMLInputElement;
  "show-labels": HTMLInputElement;
  tolerance: HTMLInputElement;
  "merge-into": HTMLSelectElement;
  picture: HTMLSelectElement;
  "job-progress": HTMLProgressElement;
  "measure-progress": HTMLProgressElement;
  "measure-back": HTMLButtonElement;
  merge: HTMLButtonElement;
  redo: HTMLButtonElement;
  "save-class": HTMLButtonElement;
  undo: HTMLButtonElement;
}

type ElementWithId<Id> = Id extends keyof ElementsById ? ElementsById[Id] : HTMLElement;
