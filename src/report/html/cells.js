/** @type {Record<Model.Column["kind"], string>} */
const CELL_CLASSES = {
  text: "",
  word: "tight",
  remark: "faint",
  address: "address",
  number: "number",
  bytes: "number",
  count: "number",
  "change in bytes": "number",
  "change in count": "number",
  bar: "gauge",
  share: "gauge",
};

/**
 * What a path adds to that of its parent, such as ".items[*]". Any other name is kept whole.
 * @param {string} name
 * @param {string} [parent]
 */
function lastStepOf(name, parent) {
  const step = parent && name.startsWith(parent) ? name.slice(parent.length) : "";
  return /^[.[]/.test(step) ? step : name;
}

/**
 * The part of a path that the row above has is faint, and a line can break between steps.
 * @param {string} path
 * @param {string} [parent]
 */
function drawPath(path, parent) {
  const step = lastStepOf(path, parent);
  if (step === path) return path;
  const steps = path.slice(0, -step.length).split(/(?=\.)/);
  const start = make("span", "faint", ...steps.flatMap((each) => [each, make("wbr", "")]));
  return make("span", "", start, step);
}

/**
 * @param {Model.Cell} cell
 * @param {Row} [row] if the cell is its first
 */
function drawTextCell({ text = "", stack, note, contents }, row) {
  return make(
    "div",
    "",
    row && row.parent ? drawPath(text, row.parent.cells[0].text) : text,
    note && make("div", "faint", note),
    contents && make("div", "frames faint", contents),
    stack && row && row.isOpen && drawStack(stack)
  );
}

/**
 * What a cell shows, besides a bar and what is under its text.
 * @param {Model.Cell} cell
 * @param {Model.Column} column
 */
function textOfCell({ text, value }, { kind, whole }) {
  if (text !== undefined) return text;
  const sign = value && value > 0 ? "+" : "";
  switch (kind) {
    case "bytes":
      return formatBytes(value);
    case "count":
      return value === undefined ? "unknown" : formatCount(value);
    case "change in bytes":
      return sign + formatBytes(value);
    case "change in count":
      return sign + formatCount(value || 0);
    case "share":
      return formatShare(value || 0, whole || 0);
    default:
      return "";
  }
}

/**
 * @param {Model.Cell} cell
 * @param {Model.Column} column
 * @param {Row} [row] if the cell is its first
 * @returns {Child}
 */
function drawCell(cell, column, row) {
  if (column.kind === "text") return drawTextCell(cell, row);
  const text = textOfCell(cell, column);
  if (!cell.colour) return text;
  const track = make("div", "track", bar(cell.value || 0, column.whole || 0, cell.colour));
  return make("div", "", text && make("span", "", text), track);
}

/**
 * All that a closed row shows, in lower case.
 * @param {Model.Cell[]} cells
 * @param {Model.Column[]} columns
 */
function wordsOfRow(cells, columns) {
  const words = cells.flatMap((cell, at) => [
    textOfCell(cell, columns[at]),
    cell.note,
    cell.contents,
  ]);
  return words.join("\n").toLowerCase();
}

/** @param {Model.Cell} cell */
function wordsOfStack({ stack = [] }) {
  const lines = stack.map(({ name, place }) => `${name} ${place || ""}`);
  return lines.join("\n").toLowerCase();
}

/** @param {Model.Cell} cell @param {Model.Column["kind"]} kind */
function sortKey({ value, text }, kind) {
  if (kind === "address") return Number(text);
  if (CELL_CLASSES[kind] === "number") return value || 0;
  return value === undefined ? text || "" : value;
}
