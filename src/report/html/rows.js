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
 * @property {{shown: string, stack: string}} [words] for the filter, once it has been used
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

/** @param {Row} row */
function canOpen(row) {
  return row.children.length > 0 || row.cells[0].stack !== undefined;
}

/**
 * Keeps the rows that have every word of `wanted`, those above them and those below them. It opens
 * the way to each, and any stack that a word is only in. Returns how many rows match.
 * @param {Row[]} rows depth first
 * @param {Model.Column[]} columns
 * @param {string} wanted in lower case
 */
function filterRows(rows, columns, wanted) {
  const words = wanted.split(/\s+/);
  const matches = rows.filter((row) => {
    if (!row.words)
      row.words = { shown: wordsOfRow(row.cells, columns), stack: wordsOfStack(row.cells[0]) };
    const { shown, stack } = row.words;
    const notShown = words.filter((word) => !shown.includes(word));
    const isMatch = notShown.every((word) => stack.includes(word));
    row.isFilteredOut = !isMatch && (!row.parent || row.parent.isFilteredOut);
    row.isOpen = wanted ? isMatch && notShown.length > 0 : Boolean(row.cells[0].is_open);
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
