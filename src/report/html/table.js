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
  bar: "share",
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
 * @param {Model.Cell} cell
 * @param {Model.Column["kind"]} kind
 * @param {number} whole the value of a full bar
 * @returns {Child}
 */
function drawCell(cell, kind, whole) {
  if (cell.text === "" && kind !== "text") return "";
  const value = cell.value || 0;
  const sign = value > 0 ? "+" : "";
  switch (kind) {
    case "text":
      return drawTextCell(cell);
    case "bytes":
      return formatBytes(cell.value);
    case "count":
      return formatCount(value);
    case "change in bytes":
      return sign + formatBytes(value);
    case "change in count":
      return sign + formatCount(value);
    case "bar":
      return cell.colour && bar(value, whole, cell.colour);
    default:
      return cell.text;
  }
}

/** @param {Model.Cell} cell @param {Model.Column["kind"]} kind */
function sortKey({ value, text }, kind) {
  if (kind === "address") return Number(text);
  if (CELL_CLASSES[kind] === "number") return value || 0;
  return value === undefined ? text || "" : value;
}

/**
 * Sorts by any column, and shows a page of rows at a time.
 * @param {Model.Table} table
 */
function drawTable({ columns, rows }) {
  const usualRows = 15;
  const moreRows = 200;
  const wholes = columns.map(
    ({ whole }, at) =>
      whole || rows.reduce((most, row) => Math.max(most, Math.abs(row[at].value || 0)), 0)
  );
  const body = make("tbody", "");
  const more = make("button", "plain");
  let shown = usualRows;

  function fill() {
    const cellsOf = (/** @type {Model.Cell[]} */ row) =>
      columns.map(({ kind }, at) =>
        make("td", CELL_CLASSES[kind], drawCell(row[at], kind, wholes[at]))
      );
    body.replaceChildren(...rows.slice(0, shown).map((row) => make("tr", "", ...cellsOf(row))));
    more.textContent = `Show ${formatCount(Math.min(moreRows, rows.length - shown))} more`;
    more.hidden = shown >= rows.length;
  }

  const headings = columns.map(({ title, kind }, at) => {
    const style = CELL_CLASSES[kind];
    const key = (/** @type {Model.Cell[]} */ row) => sortKey(row[at], kind);
    const button = make("button", "", title);
    const heading = make("th", style, title && button);
    button.onclick = () => {
      const was = heading.getAttribute("aria-sort");
      const ascends = was ? was === "descending" : style !== "number";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
      rows.sort((a, b) => (ascends ? 1 : -1) * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
      fill();
    };
    return heading;
  });
  more.onclick = () => {
    shown += moreRows;
    fill();
  };
  fill();
  const head = make("thead", "", make("tr", "", ...headings));
  return make("div", "", make("table", "", head, body), more);
}
