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
  return `${bytes < 0 ? "−" : ""}${value.toFixed(unit > 0 && value < 9.95 ? 1 : 0)} ${units[unit]}`;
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
