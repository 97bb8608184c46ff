const FLAME_ROW_PIXELS = 24;
const LEAST_FLAME_SHARE = 0.002;
const FLAME_KEYS =
  "Arrows move, Enter or a click zooms in, Backspace zooms out a level, and Escape shows it all.";

/**
 * @typedef {object} FlameLinks
 * @property {Flame | null} parent
 * @property {Flame[]} children the largest first
 * @property {boolean} isMatch
 * @property {number} matchedBytes in it or below it; each byte counts once
 */
/** @typedef {Model.FlameBox & FlameLinks} Flame */

/**
 * @param {Model.FlameBox[]} boxes depth first
 * @returns {Flame[]} in the same order
 */
function linkFlames(boxes) {
  /** @type {Flame[]} */
  const path = [];
  return boxes.map((box) => {
    path.length = box.depth;
    const parent = path[box.depth - 1] || null;
    /** @type {Flame} */
    const flame = { ...box, parent, children: [], isMatch: false, matchedBytes: 0 };
    if (parent) parent.children.push(flame);
    path.push(flame);
    return flame;
  });
}

/**
 * The root's name is not the target's, so it never matches.
 * @param {Flame[]} flames depth first
 * @param {string} wanted in lower case
 */
function markMatches(flames, wanted) {
  for (const flame of [...flames].reverse()) {
    flame.isMatch = wanted !== "" && flame.depth > 0 && flame.name.toLowerCase().includes(wanted);
    flame.matchedBytes = flame.isMatch
      ? flame.bytes
      : flame.children.reduce((sum, child) => sum + child.matchedBytes, 0);
  }
}

/** @param {Flame} flame @returns {Flame[]} the root first */
function flamesAbove(flame) {
  const above = [];
  for (let each = flame.parent; each; each = each.parent) above.push(each);
  return above.reverse();
}

/** @param {Flame} flame */
function hueOf({ name, is_alarming }) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.charCodeAt(0)) % 9973;
  return is_alarming ? 0 : 150 + (hash % 110);
}

/** A flame graph that zooms and searches. Tab stops at one box, and the arrows go to the rest. */
class FlameView {
  /** @param {Model.FlameBox[]} boxes */
  constructor(boxes) {
    this.flames = linkFlames(boxes);
    this.root = this.zoomed = this.current = this.flames[0];
    /** @type {Map<Flame, HTMLButtonElement>} at each depth, from left to right */
    this.drawn = new Map();
    this.wanted = "";

    this.graph = make("div", "flame");
    this.found = readout();
    this.detail = readout();
    this.search = drawSearchBox("Search the graph", (wanted) => this.find(wanted));
    this.reset = drawButton("Reset zoom", () => this.zoomAndFocus(this.root));
  }

  draw() {
    const controls = make("div", "controls", this.search, this.reset, this.found);
    const keys = make("div", "readout", FLAME_KEYS);
    const whole = make("div", "", controls, this.graph, this.detail, keys);
    whole.tabIndex = -1; // so that Escape still works after a click between the boxes
    whole.onkeydown = (event) => actOnKey(event, { Escape: () => this.escape() });
    this.graph.onkeydown = (event) => this.moveByKey(event);
    this.search.onkeydown = (event) =>
      actOnKey(event, { Enter: () => this.zoomToMatch(event.shiftKey ? -1 : 1) });
    this.fill();
    return whole;
  }

  /** @param {number} bytes @param {Flame} whole */
  describe(bytes, whole) {
    const name = whole === this.root ? "all" : "this view";
    return `${formatBytes(bytes)}, ${formatShare(bytes, whole.bytes)} of ${name}`;
  }

  /** @param {Flame} flame @param {number} left @param {number} width */
  addBox(flame, left, width) {
    const box = make("button", "", `${flame.name} · ${formatBytes(flame.bytes)}`);
    Object.assign(box.style, {
      top: `${flame.depth * FLAME_ROW_PIXELS}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
    });
    box.style.setProperty("--hue", String(hueOf(flame)));
    box.classList.toggle("match", flame.isMatch);
    box.tabIndex = -1;
    box.onfocus = box.onmouseenter = () =>
      (this.detail.textContent = `${flame.name}: ${this.describe(flame.bytes, this.root)}`);
    box.onclick = () => this.zoomAndFocus(flame);
    this.drawn.set(flame, box);
    return box;
  }

  fill() {
    const { zoomed } = this;
    this.drawn.clear();
    for (const above of flamesAbove(zoomed)) this.addBox(above, 0, 1).classList.add("above");
    let deepest = 0;
    const pending = [{ flame: zoomed, left: 0 }];
    for (let { flame, left } of pending) {
      const box = this.addBox(flame, left, flame.bytes / zoomed.bytes);
      deepest = flame.depth;
      for (const child of flame.children) {
        if (child.bytes >= LEAST_FLAME_SHARE * zoomed.bytes) pending.push({ flame: child, left });
        else if (child.matchedBytes > 0) box.classList.add("hides-match");
        left += child.bytes / zoomed.bytes;
      }
    }
    this.graph.replaceChildren(...this.drawn.values());
    this.graph.style.height = `${(deepest + 1) * FLAME_ROW_PIXELS}px`;
    this.graph.classList.toggle("searching", this.wanted !== "");
    this.reset.hidden = zoomed === this.root;
    this.found.textContent = this.describeMatches();
    this.select(this.drawn.has(this.current) ? this.current : zoomed);
  }

  describeMatches() {
    const { root, zoomed } = this;
    if (this.wanted === "") return "";
    if (root.matchedBytes === 0) return "Nothing matches.";
    const isInMatch = flamesAbove(zoomed).some((above) => above.isMatch);
    const here = this.describe(isInMatch ? zoomed.bytes : zoomed.matchedBytes, zoomed);
    const all = this.describe(root.matchedBytes, root);
    return `Matches: ${zoomed === root ? "" : `${here}; `}${all}. Enter goes to each in turn.`;
  }

  /** Makes that the box which Tab stops at. @param {Flame} flame */
  select(flame) {
    const [old, box] = [this.drawn.get(this.current), this.drawn.get(flame)];
    if (!box) return null;
    if (old) old.tabIndex = -1;
    box.tabIndex = 0;
    this.current = flame;
    return box;
  }

  /** @param {Flame | null | undefined} flame */
  focus(flame) {
    const box = flame && this.select(flame);
    if (box) box.focus();
  }

  /** @param {Flame} flame */
  zoom(flame) {
    this.zoomed = this.current = flame;
    this.fill();
  }

  /** @param {Flame} flame */
  zoomAndFocus(flame) {
    this.zoom(flame);
    this.focus(flame);
  }

  /** @param {string} wanted */
  find(wanted) {
    this.wanted = wanted;
    markMatches(this.flames, wanted);
    this.fill();
  }

  /** The largest comes first. @param {number} step */
  zoomToMatch(step) {
    const matches = this.flames.filter((flame) => flame.isMatch).sort((a, b) => b.bytes - a.bytes);
    if (matches.length === 0) return;
    const at = matches.indexOf(this.zoomed);
    this.zoom(matches[at < 0 ? 0 : (at + step + matches.length) % matches.length]);
  }

  // The first ends the zoom, and the second the search. The keyboard stays on its box if it can.
  escape() {
    const isInSearch = document.activeElement === this.search;
    if (this.zoomed === this.root) {
      this.search.value = "";
      this.find("");
    } else {
      this.zoomed = this.root;
      this.fill();
    }
    if (!isInSearch) this.focus(this.current);
  }

  /** @param {KeyboardEvent} event */
  moveByKey(event) {
    const { current } = this;
    const drawn = [...this.drawn.keys()];
    const level = drawn.filter((flame) => flame.depth === current.depth);
    const at = level.indexOf(current);
    actOnKey(event, {
      ArrowLeft: () => this.focus(level[at - 1]),
      ArrowRight: () => this.focus(level[at + 1]),
      ArrowUp: () => this.focus(current.parent),
      ArrowDown: () => this.focus(drawn.find((flame) => flame.parent === current)),
      Backspace: () => this.zoomAndFocus(this.zoomed.parent || this.root),
    });
  }
}
