const USUAL_ROWS = 15;
const MORE_ROWS = 200;
const MOST_ROWS_WITH_NO_FILTER = 10;

/** A table that sorts by any column, filters, opens as a tree, and shows some rows at a time. */
class TableView {
  /** @param {Model.Table} table */
  constructor({ columns, rows, sums }) {
    /** @type {Model.Column[]} */
    this.columns = columns.map((column, at) => ({
      ...column,
      whole: column.whole || rows.reduce((most, row) => Math.max(most, row[at].value || 0), 0),
    }));
    this.rows = linkRows(rows);
    this.roots = this.rows.filter((row) => !row.parent);
    this.isTree = this.roots.length < this.rows.length;
    /** @type {(a: Row, b: Row) => number} */
    this.compare = (a, b) => a.position - b.position;
    /** @type {Row[]} those that are drawn */
    this.drawn = [];
    /** @type {Row | undefined} the one row of a tree that Tab stops at */
    this.current = undefined;
    this.shownRoots = USUAL_ROWS;

    this.body = make("tbody", "");
    this.foot = make("tfoot", "", ...sums.map((cells) => this.drawCells(cells)));
    this.found = readout();
    this.more = drawButton("", () => this.showMore(MORE_ROWS));
    this.all = drawButton("Show all", () => this.showMore(Infinity));
    if (this.isTree) this.body.onkeydown = (event) => this.moveByKey(event);
  }

  draw() {
    const hasTitles = this.columns.some(({ title }) => title);
    const table = make("table", "", hasTitles && this.drawHead(), this.body, this.foot);
    if (this.isTree) table.setAttribute("role", "treegrid");
    const isLong = this.rows.length > MOST_ROWS_WITH_NO_FILTER;
    const top = make(
      "div",
      "controls",
      isLong && drawSearchBox("Filter", (wanted) => this.filter(wanted)),
      this.isTree && drawButton("Open all", () => this.openAll(true)),
      this.isTree && drawButton("Close all", () => this.openAll(false)),
      this.found
    );
    this.fill();
    const bottom = make("div", "controls", this.more, this.all);
    return make("div", "", (isLong || this.isTree) && top, make("div", "scrolls", table), bottom);
  }

  drawHead() {
    const headings = this.columns.map(({ title, kind }, at) => {
      const button = make("button", "", title);
      const heading = make("th", CELL_CLASSES[kind], title && button);
      const key = (/** @type {Row} */ row) => sortKey(row.cells[at], kind);
      button.onclick = () => {
        const was = heading.getAttribute("aria-sort");
        const isAmount = CELL_CLASSES[kind] === "number" || kind === "share";
        const ascends = was ? was === "descending" : !isAmount;
        for (const other of headings) other.removeAttribute("aria-sort");
        heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
        this.compare = (a, b) =>
          (ascends ? 1 : -1) * (Number(key(a) > key(b)) - Number(key(a) < key(b))) ||
          a.position - b.position;
        this.fill();
      };
      return heading;
    });
    return make("thead", "", make("tr", "", ...headings));
  }

  /** @param {Model.Cell[]} cells */
  drawCells(cells) {
    const drawn = this.columns.map((column, at) =>
      make("td", CELL_CLASSES[column.kind], drawCell(cells[at], column))
    );
    return make("tr", "", ...drawn);
  }

  /** @param {Row} row */
  drawRow(row) {
    const line = this.drawCells(row.cells);
    if (!this.isTree) return line;
    line.tabIndex = row === this.current ? 0 : -1;
    line.setAttribute("aria-level", String(row.depth + 1));
    const twisty = make("span", "twisty");
    if (row.children.length > 0) {
      line.setAttribute("aria-expanded", String(row.isOpen));
      line.onclick = ({ target }) => {
        const isOnStack = target instanceof Element && target.closest("details");
        if (!isOnStack && String(getSelection()) === "") this.setOpen(row, !row.isOpen);
      };
    }
    const first = line.cells[0];
    const branch = make("div", "branch", twisty, make("div", "", ...first.childNodes));
    branch.style.setProperty("--depth", String(row.depth));
    first.append(branch);
    return line;
  }

  // Only roots count towards the limit, so that opening a row never pushes another out.
  fill() {
    const listed = listRows(this.roots, this.compare);
    let roots = 0;
    this.drawn = listed.filter((row) => (roots += row.parent ? 0 : 1) <= this.shownRoots);
    if (!this.current || !this.drawn.includes(this.current)) this.current = this.drawn[0];
    this.body.replaceChildren(...this.drawn.map((row) => this.drawRow(row)));
    const left = roots - this.shownRoots;
    this.more.textContent = `Show ${formatCount(Math.min(MORE_ROWS, left))} more`;
    this.more.hidden = left <= 0;
    this.all.textContent = `Show all ${formatCount(roots)}`;
    this.all.hidden = left <= MORE_ROWS;
  }

  /** @param {number} count */
  showMore(count) {
    this.shownRoots += count;
    this.fill();
  }

  /** @param {string} wanted */
  filter(wanted) {
    const matches = filterRows(this.rows, this.columns, wanted);
    this.found.textContent =
      wanted && `${formatCount(matches)} of ${formatCount(this.rows.length)} rows match`;
    // They would seem to be sums of the rows that are left.
    this.foot.hidden = wanted !== "";
    this.shownRoots = USUAL_ROWS;
    this.fill();
  }

  /** @param {boolean} isOpen */
  openAll(isOpen) {
    for (const row of this.rows) row.isOpen = isOpen;
    this.fill();
  }

  /** @param {Row} row @param {boolean} isOpen */
  setOpen(row, isOpen) {
    row.isOpen = isOpen;
    this.fill();
    this.focus(row);
  }

  /** @param {Row | null | undefined} row */
  focus(row) {
    if (!row || !this.current) return;
    this.body.rows[this.drawn.indexOf(this.current)].tabIndex = -1;
    this.current = row;
    const line = this.body.rows[this.drawn.indexOf(row)];
    line.tabIndex = 0;
    line.focus();
  }

  /** @param {KeyboardEvent} event */
  moveByKey(event) {
    if (!(event.target instanceof HTMLTableRowElement)) return;
    const at = event.target.sectionRowIndex;
    const row = this.drawn[at];
    const canOpen = row.children.length > 0;
    const isOpen = canOpen && row.isOpen;
    const toggle = () => canOpen && this.setOpen(row, !isOpen);
    actOnKey(event, {
      ArrowDown: () => this.focus(this.drawn[at + 1]),
      ArrowUp: () => this.focus(this.drawn[at - 1]),
      ArrowRight: () => (isOpen ? this.focus(this.drawn[at + 1]) : toggle()),
      ArrowLeft: () => (isOpen ? toggle() : this.focus(row.parent)),
      Home: () => this.focus(this.drawn[0]),
      End: () => this.focus(this.drawn[this.drawn.length - 1]),
      Enter: toggle,
      " ": toggle,
    });
  }
}
