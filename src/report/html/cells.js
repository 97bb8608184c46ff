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

/** @param {Model.Cell} cell */
function drawTextCell({ text, stack, note, contents }) {
  const name = stack ? make("details", "", make("summary", "", text), drawStack(stack)) : text;
  if (!note && !contents) return name;
  return make(
    "div",
    "",
    name,
    note && make("div", "faint", note),
    contents && make("div", "frames faint", contents)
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
 * @returns {Child}
 */
function drawCell(cell, column) {
  if (column.kind === "text") return drawTextCell(cell);
  const text = textOfCell(cell, column);
  if (!cell.colour) return text;
  const track = make("div", "track", bar(cell.value || 0, column.whole || 0, cell.colour));
  return make("div", "", text && make("span", "", text), track);
}

/**
 * All that a filter looks at, in lower case.
 * @param {Model.Cell[]} cells
 * @param {Model.Column[]} columns
 */
function wordsOfRow(cells, columns) {
  const words = cells.flatMap((cell, at) => [
    textOfCell(cell, columns[at]),
    cell.note,
    cell.contents,
    ...(cell.stack || []).map(({ name, place }) => `${name} ${place || ""}`),
  ]);
  return words.join("\n").toLowerCase();
}

/** @param {Model.Cell} cell @param {Model.Column["kind"]} kind */
function sortKey({ value, text }, kind) {
  if (kind === "address") return Number(text);
  if (CELL_CLASSES[kind] === "number") return value || 0;
  return value === undefined ? text || "" : value;
}

