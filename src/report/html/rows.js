// Which rows of a table are shown, and in what order. A flat table is a tree with only roots.

/**
 * @typedef {object} Row
 * @property {Model.Cell[]} cells
 * @property {number} position in the report
 * @property {number} depth
 * @property {Row | null} parent
 * @property {Row[]} children
 * @property {boolean} isOpen
 * @property {boolean} isFilteredOut
 * @property {string} [words] for the filter, once it has been used
 */

/**
 * @param {Model.Cell[][]} table depth first
 * @returns {Row[]} in the same order
 */
function linkRows(table) {
  /** @type {Row[]} */
  const path = [];
  return table.map((cells, position) => {
    path.length = Math.min(path.length, cells[0].depth || 0);
    const depth = path.length;
    const parent = path[depth - 1] || null;
    const isOpen = Boolean(cells[0].is_open);
    /** @type {Row} */
    const row = { cells, position, depth, parent, children: [], isOpen, isFilteredOut: false };
    if (parent) parent.children.push(row);
    path.push(row);
    return row;
  });
}

/**
 * Keeps the rows that have every word of `wanted`, those above them and those below them. It opens
 * the way to each, and returns how many there are.
 * @param {Row[]} rows depth first
 * @param {Model.Column[]} columns
 * @param {string} wanted in lower case
 */
function filterRows(rows, columns, wanted) {
  const words = wanted.split(/\s+/);
  const matches = rows.filter((row) => {
    const own = row.words || (row.words = wordsOfRow(row.cells, columns));
    const isMatch = words.every((word) => own.includes(word));
    row.isFilteredOut = !isMatch && (!row.parent || row.parent.isFilteredOut);
    row.isOpen = !wanted && Boolean(row.cells[0].is_open);
    return isMatch;
  });
  for (const match of wanted ? matches : []) {
    for (let above = match.parent; above && !above.isOpen; above = above.parent)
      Object.assign(above, { isOpen: true, isFilteredOut: false });
  }
  return matches.length;
}

/**
 * The rows that are neither filtered out nor under a closed one, from the top down.
 * @param {Row[]} roots
 * @param {(a: Row, b: Row) => number} compare orders rows that have the same parent
 */
function listRows(roots, compare) {
  const lastFirst = (/** @type {Row[]} */ rows) =>
    rows.filter((row) => !row.isFilteredOut).sort((a, b) => compare(b, a));
  const listed = [];
  const pending = lastFirst(roots);
  for (let row; (row = pending.pop()); ) {
    listed.push(row);
    if (row.isOpen) for (const child of lastFirst(row.children)) pending.push(child);
  }
  return listed;
}
