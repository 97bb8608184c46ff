// The page's scripts are joined into one, in the order that html_writer.cpp gives.
// The types in Model are generated from page.hpp.
// Text from the target only ever becomes a text node.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {number | null | undefined} bytes */
function formatBytes(bytes) {
  if (bytes === null || bytes === undefined) return "unknown";
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let value = Math.abs(bytes);
  let unit = 0;
  for (; value >= 1023.5; value /= 1024) ++unit;
  const decimals = unit > 0 && value < 9.95 ? 1 : 0;
  // A half goes to the even digit, as in the text report. toFixed alone would round it up.
  if ((value * 10 ** decimals) % 2 === 0.5) value -= 0.25 / 10 ** decimals;
  return `${bytes < 0 ? "−" : ""}${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  return whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "";
}

/** @param {number} nanoseconds */
function formatDuration(nanoseconds) {
  const [size, unit] = nanoseconds < 1e9 ? [1e6, "ms"] : [1e9, "s"];
  return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString("en-US").replace("-", "−");
}

/** @param {Model.StackLine[]} lines */
function drawStack(lines) {
  const items = lines.map(({ name, place }) =>
    make("li", "", name, " ", place && make("span", "faint", place))
  );
  return make("ol", "frames", ...items);
}

/**
 * A stack that stands alone. Its outer frames are folded, so that what follows stays in sight.
 * @param {Model.StackLine[]} lines
 */
function drawLongStack(lines) {
  const usualFrames = 12;
  const rest = lines.slice(usualFrames);
  if (rest.length < 2) return drawStack(lines);
  const summary = make("summary", "faint", `${formatCount(rest.length)} more frames`);
  const folded = make("details", "", summary, drawStack(rest));
  return make("div", "", drawStack(lines.slice(0, usualFrames)), folded);
}

/** @param {string} label @param {() => void} action */
function drawButton(label, action) {
  const button = make("button", "plain", label);
  button.onclick = action;
  return button;
}

/**
 * Escape empties it.
 * @param {string} label
 * @param {(wanted: string) => void} changed is given the text in lower case
 */
function drawSearchBox(label, changed) {
  const box = make("input", "");
  Object.assign(box, { type: "search", placeholder: label, spellcheck: false });
  box.setAttribute("aria-label", label);
  box.oninput = () => changed(box.value.trim().toLowerCase());
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || box.value === "") return;
    event.preventDefault();
    event.stopPropagation();
    box.value = "";
    changed("");
  });
  return box;
}

/**
 * Runs the action for the event's key, if there is one. The browser keeps its own shortcuts.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions
 */
function actOnKey(event, actions) {
  if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[event.key]();
}

/**
 * Five labels, evenly spaced from the left edge to the right.
 * @param {(share: number) => string} labelAt
 */
function drawAxis(labelAt) {
  const labels = [0, 0.25, 0.5, 0.75, 1].map((share) => make("span", "", labelAt(share)));
  return make("div", "axis", ...labels);
}

/** @param {number} part @param {number} whole @param {string} colour */
function bar(part, whole, colour) {
  const element = make("div", `bar ${colour}`);
  element.style.width = `${whole > 0 ? Math.min(100, (100 * Math.abs(part)) / whole) : 0}%`;
  return element;
}

/** @param {Model.LegendKey[]} keys */
function drawLegend(keys) {
  const items = keys.map(({ colour, label }) => make("span", "", make("i", colour), label));
  return make("div", "legend", ...items);
}

/** A line that says what the pointer or the keyboard is on. */
function readout() {
  const element = make("div", "readout");
  element.setAttribute("aria-live", "polite");
  return element;
}

/**
 * Calls `draw` now, and again when the page turns light or dark.
 * @param {(colour: (name: string) => string) => void} draw
 */
function drawInTheme(draw) {
  const redraw = () => {
    const style = getComputedStyle(document.documentElement);
    draw((name) => style.getPropertyValue(`--${name}`).trim());
  };
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  redraw();
}
