/** @typedef {{headline: string, tone?: string, parts: Child[]}} View */
/** @typedef {{label: string, bytes: number, colour: string}} Slice */

/** @param {Owner[]} owners @returns {Slice[]} */
function slicesOf(owners) {
  /** @type {Map<string, Slice>} */
  const slices = new Map();
  const add = (/** @type {string} */ label, /** @type {number} */ bytes, colour = "other") =>
    slices.set(label, { label, colour, bytes: bytes + (slices.get(label) || { bytes: 0 }).bytes });
  for (const { owner, kind, heap, resident, dumped } of owners) {
    if (heap) {
      const name = heap.allocator === "pool" ? owner : `${heap.allocator} heap`;
      add(`${name}, in use`, heap.pages ? heap.pages.resident_used : heap.used.bytes, "used");
      add(`${name}, free`, heap.pages ? heap.pages.resident_free : heap.free.bytes, "free");
      add(`${heap.allocator} bookkeeping`, heap.pages ? heap.pages.resident_bookkeeping : 0);
    } else if (["code", "file", "kernel"].includes(kind)) {
      add("code and mapped files", resident || dumped || 0);
    } else {
      add(kind === "data" ? "modules' data" : owner, resident || dumped || 0);
    }
  }
  return [...slices.values()].filter((slice) => slice.bytes > 0).sort((a, b) => b.bytes - a.bytes);
}

/** @param {MapReport} report */
function whereSection(report) {
  const slices = slicesOf(report.owners);
  const pieces = slices.map(({ label, bytes, colour }) => {
    const piece = make("div", colour);
    piece.style.flex = `${bytes} 0 0`;
    piece.title = `${label}: ${formatBytes(bytes)}`;
    return piece;
  });
  return section(
    report.total.resident === null
      ? "Where the bytes of the core are"
      : "Where the resident bytes are",
    "",
    make("div", "bar whole", ...pieces),
    table(slices, [
      { title: "owner", key: (slice) => slice.label },
      bytesColumn("bytes", (slice) => slice.bytes),
      shareColumn(
        slices,
        (slice) => slice.bytes,
        (slice) => slice.colour
      ),
    ])
  );
}

/** @param {Owner[]} owners */
function ownersSection(owners) {
  /** @type {("reserved" | "committed" | "resident" | "dirty" | "swapped")[]} */
  const figures = ["reserved", "committed", "resident", "dirty", "swapped"];
  /** @type {Column<Owner>[]} */
  const columns = figures.map((name) => bytesColumn(name, (owner) => owner[name]));
  return section(
    "Every owner",
    "",
    table(owners, [{ title: "owner", key: (each) => each.owner }, ...columns])
  );
}

/**
 * A name, with its stack folded under it.
 * @param {string} name
 * @param {Frame[] | undefined} stack
 */
function withStack(name, stack) {
  if (!stack || stack.length === 0) return name;
  return make("details", "", make("summary", "", name), frameList(stack));
}

/** @param {Group[]} groups @returns {Column<Group>[]} */
function historyColumns(groups) {
  /** @type {Column<Group>} */
  const peak = bytesColumn("at peak", (group) => group.peak);
  /** @type {Column<Group>} */
  const ever = bytesColumn("ever", (group) => group.allocated && group.allocated.bytes);
  return groups.some((group) => group.peak !== undefined) ? [peak, ever] : [ever];
}

/** @param {Group[]} groups @param {string} by */
function groupTable(groups, by) {
  /** @param {Group} group */
  const show = (group) =>
    make(
      "div",
      "",
      withStack(labelled(group.key, group.guessed), group.stack),
      group.contents && make("div", "frames faint", group.contents)
    );
  return table(groups, [
    { title: by, key: (group) => (by === "size" ? Number(group.key) : group.key), show },
    bytesColumn("in use", (group) => group.bytes),
    countColumn("blocks", (group) => group.blocks),
    ...(by === "stack" ? historyColumns(groups) : []),
    shareColumn(groups, (group) => group.bytes),
  ]);
}

const GUESSES = "? marks a guess, from the shape of the blocks.";

/** @param {Retainer[]} rows @param {number} bytes */
function retainersSection(rows, bytes) {
  /** @type {string[]} */
  const path = [];
  const paths = rows.map((row) => {
    path.splice(row.depth, Infinity, labelled(row.key, row.guessed));
    return { ...row, path: path.join(" → ") };
  });
  paths.sort((a, b) => b.bytes - a.bytes);
  return section(
    "What keeps it alive",
    `Each box is as wide as all that it alone holds. Click to zoom in; Escape zooms out. ${GUESSES}`,
    flameGraph(flameOfRetainers(rows, bytes)),
    table(paths, [
      { title: "path", key: (row) => row.path },
      bytesColumn("retained", (row) => row.bytes),
      bytesColumn("own", (row) => row.own.bytes),
      countColumn("blocks", (row) => row.blocks),
    ])
  );
}

/** @param {Group[]} groups @param {number} bytes */
function stacksSection(groups, bytes) {
  return section(
    "Where it was allocated",
    "Callers are above, and each box is as wide as what is still in use.",
    flameGraph(flameOfStacks(groups, bytes)),
    groupTable(groups, "stack")
  );
}

/** @param {MapReport} report */
function describeTotal({ total }) {
  const locked = total.locked ? `, ${formatBytes(total.locked)} locked in RAM` : "";
  const reserved = `${formatBytes(total.reserved)} reserved${locked}`;
  return total.resident === null
    ? reserved
    : `${formatBytes(total.resident)} resident of ${reserved}`;
}

/** @param {OverviewReport} report @returns {View} */
function overviewView(report) {
  const { findings, pictures, cgroup } = report;
  const used = report.owners.reduce((sum, { heap }) => sum + (heap ? heap.used.bytes : 0), 0);
  const isAlarming = (/** @type {string} */ finding) => ["lost", "limit"].includes(finding);
  return {
    headline: describeTotal(report),
    parts: [
      ...findings.map(({ finding, text, next }) =>
        card(isAlarming(finding) ? "alarm" : "caution", text, next)
      ),
      findings.length === 0 && report.lost && report.complete && card("", "Nothing stands out."),
      ...report.suggestions
        .filter(({ finding }) => finding === "lost")
        .map(({ text, next }) => card("", text, next)),
      cgroup &&
        card(
          "",
          `Its cgroup ${cgroup.group} uses ${formatBytes(cgroup.used)} of its limit of ${formatBytes(cgroup.limit)}.`
        ),
      whereSection(report),
      pictures && pagesSection(pictures.page_maps),
      pictures && used > 0 && retainersSection(pictures.retainers, used),
      pictures && pictures.stacks.length > 0 && stacksSection(pictures.stacks, used),
      pictures && used > 0 && section("What it is", GUESSES, groupTable(pictures.types, "type")),
      ownersSection(report.owners),
    ],
  };
}

/** @param {MapReport} report @returns {View} */
function mapView(report) {
  return {
    headline: describeTotal(report),
    parts: [whereSection(report), ownersSection(report.owners)],
  };
}

/** @param {HeapReport} report @returns {View} */
function heapView({ used, zones, by, groups, mappings, retainers }) {
  if (!used) return { headline: "Its heap cannot be read", parts: [] };
  const zoneTable = table(zones, [
    { title: "zone", key: (zone) => `${zone.allocator} ${zone.name}` },
    bytesColumn("in use", (zone) => zone.used.bytes),
    countColumn("blocks", (zone) => zone.used.blocks),
    bytesColumn("free", (zone) => zone.free.bytes),
  ]);
  const grouped = () =>
    by === "stack"
      ? stacksSection(groups, used.bytes)
      : section(`By ${by}`, by === "type" ? GUESSES : "", groupTable(groups, by));
  return {
    headline: `${describeTally(used)} in use`,
    parts: [
      retainers ? retainersSection(retainers, used.bytes) : grouped(),
      mappings &&
        mappings.length > 0 &&
        section("Anonymous mappings", "Not made by malloc.", groupTable(mappings, "stack")),
      zoneTable && section("Zones", "", zoneTable),
    ],
  };
}
