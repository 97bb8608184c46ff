/** @typedef {Model.FlameBox & {parent: Flame | null, children: Flame[]}} Flame */

/** @param {Model.FlameBox[]} boxes depth first */
function linkFlame(boxes) {
  /** @type {Flame[]} */
  const path = [];
  for (const box of boxes) {
    path.length = box.depth;
    /** @type {Flame} */
    const flame = { ...box, parent: path[box.depth - 1] || null, children: [] };
    if (flame.parent) flame.parent.children.push(flame);
    path.push(flame);
  }
  return path[0];
}

/** @param {Flame} flame */
function hueOf({ name, is_alarming }) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.charCodeAt(0)) % 9973;
  return is_alarming ? 0 : 150 + (hash % 110);
}

/**
 * Each byte counts once.
 * @param {Flame} flame
 * @param {string} wanted
 * @returns {number}
 */
function bytesMatching(flame, wanted) {
  if (flame.name.toLowerCase().includes(wanted)) return flame.bytes;
  return flame.children.reduce((sum, each) => sum + bytesMatching(each, wanted), 0);
}

/**
 * A click or Enter zooms in, and Escape out.
 * @param {Model.FlameBox[]} boxes
 */
function drawFlame(boxes) {
  const root = linkFlame(boxes);
  const rowPixels = 24;
  const leastShare = 0.002;
  const graph = make("div", "flame");
  const search = make("input", "");
  const found = make("span", "faint");
  const detail = readout();
  const share = (/** @type {number} */ bytes) =>
    `${formatBytes(bytes)}, ${((100 * bytes) / root.bytes).toFixed(1)}%`;
  let zoomed = root;

  /** @param {Flame} flame @param {number} depth @param {number} left @param {number} width */
  function addBox(flame, depth, left, width) {
    const box = make("button", "", `${flame.name} · ${formatBytes(flame.bytes)}`);
    Object.assign(box.style, {
      top: `${depth * rowPixels}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
    });
    box.style.setProperty("--hue", String(hueOf(flame)));
    box.classList.toggle("match", flame.name.toLowerCase().includes(search.value.toLowerCase()));
    box.onfocus = box.onmouseenter = () =>
      (detail.textContent = `${flame.name}: ${share(flame.bytes)}`);
    box.onclick = () => draw(flame).focus();
    graph.append(box);
    graph.style.height = `${Math.max(parseInt(graph.style.height), (depth + 1) * rowPixels)}px`;
    return box;
  }

  /** @param {Flame} flame @param {number} depth @param {number} left */
  function addBoxes(flame, depth, left) {
    const box = addBox(flame, depth, left, flame.bytes / zoomed.bytes);
    for (const child of flame.children) {
      if (child.bytes < leastShare * zoomed.bytes) break;
      addBoxes(child, depth + 1, left);
      left += child.bytes / zoomed.bytes;
    }
    return box;
  }

  /** @param {Flame} flame */
  function draw(flame) {
    zoomed = flame;
    graph.replaceChildren();
    graph.style.height = "0px";
    graph.classList.toggle("searching", search.value !== "");
    const above = [];
    for (let each = flame.parent; each; each = each.parent) above.unshift(each);
    above.forEach((each, depth) => addBox(each, depth, 0, 1).classList.add("above"));
    return addBoxes(flame, above.length, 0);
  }

  Object.assign(search, { type: "search", placeholder: "Search", ariaLabel: "Search the graph" });
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    found.textContent = wanted && `${share(bytesMatching(root, wanted))} match`;
    draw(zoomed);
  };
  graph.onkeydown = (event) => {
    if (event.key === "Escape") draw(zoomed.parent || root).focus();
  };
  draw(root);
  return make("div", "", make("div", "controls", search, found), graph, detail);
}
