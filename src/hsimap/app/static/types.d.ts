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
  pictures: { name: string; title: string; finest: number; about: string }[];
  /** The wavelength, or else the number, of each band in a spectrum. */
  axis: number[];
  axisUnit: "nm" | "band";
  /** The unit of a spectrum's values. */
  valueUnit: string;
  /** The endings of the files that a study area or districts can be read from. */
  polygonEndings: string[];
  folder: string;
  labelsFile: string;
  /** The largest window of a map that may be asked for at once. */
  mostWindowPixels: number;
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
  /** For the id of a class that was merged away, that of the class that has its labels now. */
  mergedInto: Record<number, number | undefined>;
  /** From the first marked to the last. These and the points are null if the page has those of this revision. */
  labels: Label[] | null;
  /** In the order in which they are asked. */
  points: SamplePoint[] | null;
  /** A digest that changes when a place has been answered or skipped. */
  places: string;
  /** The titles of the edits that can be undone and redone next. */
  history: Record<Exclude<Step, "finish">, { undo: string | null; redo: string | null }>;
  /** Whether the map is still that of earlier labels or answers. */
  fitting: boolean;
  progress: [step: string, share: number] | null;
  map: LiveMap | null;
  problem: string;
  job: { name: JobName; step: string; share: number | null } | null;
  failed: { job: JobName; message: string } | null;
  improve: Improve;
  measure: BeforeSample | WithSample;
  settings: Settings;
  finish: Finish;
}

type JobName = "sample" | "measure" | "finish";

/** How an action names a class. */
interface ClassRef {
  id: number;
  name: string;
}

interface MappedClass extends ClassRef {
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
  /** The overview has every `step`-th pixel. `read` is the share of it that is there so far. The rest may be sketched. */
  overview: { step: number; shape: [rows: number, columns: number]; read: number; isSketched: boolean };
  /** The share of the scene that differs from the map before. */
  changed: number | null;
  estimate: { overall: number | null; range: Interval | null } | null;
  /** How many of the sample's answers it has learned from. With any, it has no estimate. */
  learned: number;
  /** Every class that its pixels can have, with the ids of the classes that it stands for, and a sentence on it. */
  legend: (MappedClass & { members: number[]; facts: string })[];
  problem: string;
  advice: Advice | null;
  notes: string[];
}

interface Advice {
  text: string;
  step?: Step;
}

interface Improve {
  /** How many answers were given since the app started, and the share of the map that has changed since the first. */
  answers: number;
  changed: number | null;
  /** The label check: whether it is that of the newest labels, a sentence on it, and the most doubtful labels. */
  check: { isDone: boolean; text: string; doubtful: Doubtful[] };
}

interface SamplePoint extends Pixel {
  id: number;
  /** A class's name, "?" if it cannot be told, or null if it is not answered. */
  answer: string | null;
  /** The id of that class, if it still exists. */
  class: number | null;
}

interface DiscardedSample {
  name: string;
  points: number;
  answered: number;
}

interface Measure {
  problem: string;
  /** The largest size of a sample. */
  most: number;
  /** The samples that can be restored, and what the report tells the client about them. */
  discarded: DiscardedSample[];
  discardedText: string;
}

/** The step Measure, with the smallest and the advised size of a sample. */
interface BeforeSample extends Measure {
  fewest: number;
  advised: number;
}

interface WithSample extends Measure {
  /** It names this draw. */
  id: string;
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
  /** The cells of two tables, whose first rows are their headings. There may be no zones. */
  areaRows: string[][];
  zoneRows: string[][];
  notes: string[];
}

interface Settings {
  title: string;
  defaultTitle: string;
  author: string;
  imageDate: string;
  minArea: string;
  /** Classes that are learned apart, and mapped as one. */
  merges: { name: string; classes: number[] }[];
  area: { name: string } | null;
  zones: { name: string; field: string | null; count: number } | null;
}

interface Finish {
  /** Whether the folder has a result, and whether that is of today's labels, answers and settings. */
  exists: boolean;
  isCurrent: boolean;
  /** What a result would lack if it were written now. */
  missing: string[];
  /** The saved result's accuracy statement, cautions and files. */
  summary: string;
  cautions: string[];
  downloads: Download[];
}

interface Download {
  name: string;
  title: string;
}

/** A place that Improve goes to. See improving.py. */
interface Suggestion extends Pixel {
  kind: "first" | "hard";
  mapped: number | null;
  novel: boolean;
}

/** A label for review, with the id of its class and the name of the class that it resembles. */
interface Doubtful extends Pixel {
  kind: "doubtful";
  labels: number[];
  labelled: number;
  resembles: string;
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
  /** After an undo or a redo, the place or the sample's point whose answer has changed. */
  place?: Suggestion | Doubtful | null;
  point?: number | null;
  refused?: string;
  /** An "unsaved" edit is sent again. A "question" or a "choice" is put to the user first. */
  kind?: "stale" | "unsaved" | "question" | "choice" | "invalid";
  choices?: string[];
  /** The page sets this if the user has cancelled the action. */
  isGivenUp?: boolean;
}

interface Refusal {
  refused: string;
}

type Query = Record<string, string | number>;

// The page

type Step = "label" | "improve" | "measure" | "finish";
type ToolName = "grow" | "point" | "polygon" | "select";
type Overlay = "map" | "confidence" | "novel";

type Target = Suggestion | Doubtful | SamplePoint;

/** An action on its way to the server. */
interface Edit {
  action: string;
  /** It is new for each gesture of the user. */
  key: string;
  step: Step;
  values: { point?: number; answer?: ClassRef | "?"; [name: string]: unknown };
  /** It stands in for the label until that is saved. */
  shape: Shape | null;
}

/** All that the page knows. */
interface App {
  scene: Scene;
  state: State;
  labels: Label[];
  points: SamplePoint[];
  step: Step;
  tool: ToolName;
  /** The base-2 logarithm of the tolerance with which a field is grown. */
  tolerance: number;
  /** The class that new labels get. */
  classId: number | null;
  /** The classes that have been named, but are not saved yet. */
  newClasses: ClassRef[];
  /** The ids of the selected labels. */
  selected: number[];
  /** The name of the picture of the scene that is shown. */
  picture: string;
  overlay: Overlay;
  opacities: Record<Overlay, number>;
  showLabels: boolean;
  /** Whether Space is held, to show the bare image. */
  peeking: boolean;
  /** The pixel that Improve or Measure asks about. */
  target: Target | null;
  /** It names the target that the view was last moved to, so that a reload does not move it there again. */
  visited: string;
  /** The sample's point that Measure shows. */
  pointId: number | null;
  unsaved: Edit[];
  /** Why the first of those could not be saved so far, or "". */
  saveProblem: string;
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
  /** The second click of a double click, whose first has gone to `click`. */
  doubleClick?(at: ScreenPoint): void;
  /** Returns what a drag from here does. Null leaves it to pan. */
  startDrag?(start: ScreenPoint): Drag | null;
  confirm?(): void;
  isDrawing?(): boolean;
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
  "merged-dialog": HTMLDialogElement;
  question: HTMLDialogElement;
  pencil: HTMLTemplateElement;
  "area-file": HTMLInputElement;
  "class-colour": HTMLInputElement;
  "class-name": HTMLInputElement;
  "extended-count": HTMLInputElement;
  "keep-independent": HTMLInputElement;
  "merged-name": HTMLInputElement;
  "min-area": HTMLInputElement;
  "new-name": HTMLInputElement;
  opacity: HTMLInputElement;
  "sample-count": HTMLInputElement;
  "show-labels": HTMLInputElement;
  title: HTMLInputElement;
  author: HTMLInputElement;
  "image-date": HTMLInputElement;
  tolerance: HTMLInputElement;
  "zones-file": HTMLInputElement;
  "merge-into": HTMLSelectElement;
  picture: HTMLSelectElement;
  "job-progress": HTMLProgressElement;
  "measure-progress": HTMLProgressElement;
  "add-merge": HTMLButtonElement;
  "finish-button": HTMLButtonElement;
  "improve-back": HTMLButtonElement;
  "measure-back": HTMLButtonElement;
  merge: HTMLButtonElement;
  redo: HTMLButtonElement;
  "save-class": HTMLButtonElement;
  undo: HTMLButtonElement;
}

type ElementWithId<Id> = Id extends keyof ElementsById ? ElementsById[Id] : HTMLElement;
