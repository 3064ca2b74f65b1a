// Making and finding elements. Text only ever becomes a text node, so a class name cannot become markup.

const TOAST_MS = 1500;
const REFUSAL_TOAST_MS = 4000;
const TOAST_MS_PER_LETTER = 40;

/**
 * The element of index.html with this id.
 * @template {string} Id
 * @param {Id} id
 */
export const $ = (id) => /** @type {ElementWithId<Id>} */ (document.getElementById(id));

/**
 * The first element inside another that matches a selector. There must be one.
 * @param {Element} parent
 * @param {string} selector
 */
export const inside = (parent, selector) => /** @type {HTMLElement} */ (parent.querySelector(selector));

/**
 * The buttons that match a selector.
 * @param {string} selector
 */
export const buttons = (selector) => /** @type {HTMLButtonElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {HTMLCanvasElement} canvas */
export const contextOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/**
 * Where an event's pointer is, in CSS pixels from the top left of an element.
 * @param {Element} node
 * @param {MouseEvent} event
 * @returns {ScreenPoint}
 */
export function pointIn(node, event) {
  const box = node.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/** Take the focus from whatever has it, so that the next key is the page's. */
export function dropFocus() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/**
 * Leaves the same text alone, so that the user's selection of it stays.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Show a text in an element, or hide the element if there is none.
 * @param {HTMLElement} node
 * @param {string} text
 */
export function showOrHide(node, text) {
  setText(node, text);
  node.hidden = !text;
}

/** @type {WeakMap<Element, string>} */
const builtFrom = new WeakMap();

/**
 * Build a node's children anew, but only if the values that they show have changed, so that no click is lost.
 * @param {Element} node
 * @param {unknown} values
 * @param {() => (Node | string)[]} build
 */
export function fill(node, values, build) {
  const key = JSON.stringify(values);
  if (builtFrom.get(node) === key) return;
  builtFrom.set(node, key);
  node.replaceChildren(...build());
}

/**
 * @param {Element} list
 * @param {string[]} texts
 */
export function fillList(list, texts) {
  fill(list, texts, () => texts.map((text) => element("li", {}, text)));
}

/** @param {number} value */
export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** @param {number} share */
export const percent = (share, digits = 0) => `${number(100 * share, digits)}%`;

/**
 * A share that may be too small for a whole percent.
 * @param {number} share
 */
export function smallShare(share) {
  if (share > 0 && share < 0.001) return "under 0.1%";
  return percent(share, share > 0 && share < 0.1 ? 1 : 0);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Show a share in large type, beside its range in words and as a bar. Without both, show nothing.
 * @param {Element} node
 * @param {number | null | undefined} share
 * @param {Interval | null | undefined} range
 * @param {string} rangeName
 */
export function showFigure(node, share, range, rangeName) {
  fill(node, [share, range], () => {
    if (typeof share !== "number" || !range) return [];
    const [low, high] = range;
    const band = element("i");
    band.style.left = `${100 * low}%`;
    band.style.width = `${100 * (high - low)}%`;
    const tick = element("i");
    tick.style.left = `${100 * share}%`;
    return [
      element("b", {}, percent(share)),
      element("span", {}, `${rangeName} ${percent(low)} to ${percent(high)}`),
      element("div", { className: "range" }, band, tick),
    ];
  });
}

/**
 * Ask a question in a dialog. Returns the answer that was chosen, or null if the user cancels.
 * @param {string} question
 * @returns {Promise<string | null>}
 */
export function askUser(question, answers = ["Yes"]) {
  const dialog = $("question");
  setText($("question-text"), question);
  $("question-answers").replaceChildren(
    ...answers.map((answer) => element("button", { onclick: () => dialog.close(answer) }, answer)),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue || null)));
}

/** @type {number | undefined} */
let toastTimer;

/**
 * Show a message over the image, for as long as it takes to read.
 * @param {string} text
 */
export function toast(text, isRefusal = false) {
  const box = $("toast");
  box.textContent = text;
  box.className = isRefusal ? "refusal" : "";
  box.hidden = false;
  const duration = (isRefusal ? REFUSAL_TOAST_MS : TOAST_MS) + TOAST_MS_PER_LETTER * text.length;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), duration);
}
