/** @type {[LeakKind, string, string][]} */
const LEAK_KINDS = [
  ["definite", "definitely lost", "nothing live points to it"],
  ["indirect", "indirectly lost", "only lost blocks point to it"],
  ["possible", "possibly lost", "held only by pointers into it"],
  ["suppressed", "suppressed", "by a rule"],
  ["garbage", "garbage", "awaits collection: no leak"],
  ["intentional", "kept on purpose", "so marked: no leak"],
  ["reachable", "kept", "still referenced: no leak"],
];

/** @param {LeakGroup} group */
function nameOfLeak({ type, guessed, stack, block_bytes, new: isNew }) {
  const what = type ? labelled(type, guessed) : `${formatCount(block_bytes)} B`;
  const isOfLibrary = (/** @type {Frame} */ frame) => /\/include\/c\+\+\//.test(frame.file || "");
  const caller = stack.find((frame) => frame.file && !isOfLibrary(frame)) || stack[0];
  return `${isNew ? "NEW: " : ""}${what}${caller ? `, from ${frameName(caller)}` : ""}`;
}

/** @param {LeakGroup[]} groups */
function leakTable(groups) {
  /** @param {LeakGroup} group */
  const show = (group) =>
    make(
      "div",
      "",
      withStack(nameOfLeak(group), group.stack),
      group.holds &&
        group.holds.blocks > 0 &&
        make("div", "faint", `with ${describeTally(group.holds)} hanging from it`),
      group.contents && make("div", "frames faint", group.contents)
    );
  return table(groups, [
    { title: "what", key: nameOfLeak, show },
    bytesColumn("bytes", (group) => group.bytes),
    countColumn("blocks", (group) => group.blocks),
    { title: "for example", key: (group) => group.example, style: "address" },
  ]);
}

/** @param {LeaksReport} report @returns {View} */
function lostBlocksView(report) {
  const { definite, indirect, groups, complete } = report;
  if (!definite || !indirect)
    return { headline: "No leak check, as its heap cannot be read", parts: [] };
  const lost = {
    blocks: definite.blocks + indirect.blocks,
    bytes: definite.bytes + indirect.bytes,
  };
  const kinds = LEAK_KINDS.map(([kind, label, meaning]) => ({
    kind,
    label,
    meaning,
    ...(report[kind] || { blocks: 0, bytes: 0 }),
  })).filter((kind) => kind.blocks > 0);
  const lostGroups = groups.filter(({ kind }) => ["definite", "indirect"].includes(kind));
  const withStacks = lostGroups.filter(({ stack }) => stack.length > 0);
  const none = report.death ? "Nothing was lost by then" : "No leaks";
  const clean = complete ? none : `${none} in the part that could be read`;
  const verdict = `${describeTally(lost)} ${complete ? "is" : "may be"} lost`;
  const known = lostGroups.reduce((sum, each) => sum + (each.new === false ? each.blocks : 0), 0);
  const isBad = lost.blocks > known;
  return {
    headline: lost.blocks === 0 ? clean : isBad ? verdict : `No new leaks; ${verdict}`,
    tone: isBad ? "bad" : "good",
    parts: [
      table(kinds, [
        { title: "kind", key: (kind) => kind.label, style: "tight" },
        bytesColumn("bytes", (kind) => kind.bytes),
        countColumn("blocks", (kind) => kind.blocks),
        { title: "", key: (kind) => kind.meaning, style: "faint" },
      ]),
      withStacks.length > 0 &&
        section(
          "Where the lost blocks were allocated",
          "",
          flameGraph(flameOfStacks(withStacks, lost.bytes))
        ),
      ...kinds.map(({ kind, label }) => {
        const listed = groups.filter((group) => group.kind === kind);
        const title = label[0].toUpperCase() + label.slice(1);
        return (
          listed.length > 0 &&
          section(title, listed.some((group) => group.guessed) ? GUESSES : "", leakTable(listed))
        );
      }),
    ],
  };
}

/** @param {LeaksReport} report @returns {View} */
function processLeaksView(report) {
  const { death } = report;
  const view = lostBlocksView(report);
  if (!death) return view;
  return {
    headline: `It died of ${death.signal}. ${view.headline}`,
    tone: view.tone === "bad" ? "bad" : "",
    parts: [
      death.message && card("alarm", `Its last words: ${death.message}`),
      section(`The stack of thread ${death.thread}`, "", frameList(death.stack)),
      ...view.parts,
    ],
  };
}

/**
 * A command, and those of its descendants that leak, died or were not fully checked.
 * @param {LeaksReport} report
 * @returns {View}
 */
function leaksView(report) {
  const own = processLeaksView(report);
  const children = report.children.map((child) => ({ child, ...processLeaksView(child) }));
  const troubled = children.filter(({ child, tone }) => tone !== "good" || !child.complete);
  const leaking = children.filter(({ tone }) => tone === "bad").length;
  const ofAll = `of its ${children.length === 1 ? "1 child" : `${children.length} children`}`;
  const sections = troubled.map(({ child, headline, parts }) =>
    section(
      `${child.target.program} (pid ${child.target.pid}): ${headline}`,
      "",
      ...child.warnings.map((warning) => card("caution", warning)),
      ...parts
    )
  );
  const clean = children.length - troubled.length;
  const summary = `Leaks in ${leaking} ${ofAll}`;
  return {
    headline:
      leaking === 0 ? own.headline : own.tone === "good" ? summary : `${own.headline}. ${summary}`,
    tone: leaking > 0 ? "bad" : troubled.length > 0 && own.tone === "good" ? "" : own.tone,
    parts: [
      ...own.parts,
      ...sections,
      clean > 0 && card("", `No ${report.baseline ? "new " : ""}leaks in ${clean} ${ofAll}.`),
    ],
  };
}

/** @param {number} change @param {(value: number) => string} format */
function signed(change, format) {
  return (change > 0 ? "+" : "") + format(change);
}

/** @param {Change | DiffReport} change */
function residentAndSwapped({ resident, swapped }) {
  return (resident || 0) + (swapped || 0);
}

/** @param {Change[]} changes @param {string} by */
function changeTable(changes, by) {
  const pagesColumn = {
    title: "resident and swapped",
    key: residentAndSwapped,
    show: (/** @type {Change} */ change) => signed(residentAndSwapped(change), formatBytes),
    style: "number",
  };
  return table(changes, [
    { title: by, key: (change) => labelled(change.key, change.guessed) },
    {
      title: "change",
      key: (change) => change.bytes,
      show: (change) => signed(change.bytes, formatBytes),
      style: "number",
    },
    {
      title: by === "mapping" ? "regions" : "blocks",
      key: (change) => change.blocks,
      show: (change) => signed(change.blocks, formatCount),
      style: "number",
    },
    ...(changes.some(residentAndSwapped) ? [pagesColumn] : []),
    bytesColumn("before", (change) => change.before.bytes),
    bytesColumn("after", (change) => change.after.bytes),
    shareColumn(
      changes,
      (change) => change.bytes,
      (change) => (change.bytes > 0 ? "growth" : "shrinkage")
    ),
  ]);
}

/** @param {DiffReport} report @returns {View} */
function diffView(report) {
  const { total, groups, outside, by, lost_only } = report;
  const inMemory = residentAndSwapped(report);
  const what = lost_only ? "What is lost" : by === "mapping" ? "What is reserved" : "The heap";
  const how = total.bytes > 0 ? "grew" : "shrank";
  const [most] = groups;
  return {
    headline:
      total.bytes === 0
        ? `${what} is the same size`
        : `${what} ${how} by ${formatBytes(Math.abs(total.bytes))}`,
    parts: [
      inMemory >= 256 * 1024 &&
        card("caution", `Its resident and swapped memory grew by ${formatBytes(inMemory)}.`),
      most &&
        most.bytes > 0 &&
        card(
          "alarm",
          `${labelled(most.key, most.guessed)} grew the most, by ${formatBytes(most.bytes)}.`
        ),
      most &&
        section(
          `By ${by}`,
          groups.some((group) => group.guessed) ? GUESSES : "",
          changeTable(groups, by)
        ),
      outside &&
        outside.length > 0 &&
        section("Outside the heaps' blocks", "", changeTable(outside, "mapping")),
    ],
  };
}

/** @param {Limit | null} limit @param {number} value */
function amountOf(limit, value) {
  return !limit || limit.unit === "bytes" ? formatBytes(value) : formatCount(value);
}

/** @param {Failure} failure */
function describeCall({ call, bytes }) {
  return bytes ? `${call} of ${formatBytes(bytes)}` : call;
}

/** @param {Failure} failure @returns {Child[]} */
function explainFailure({ reason, notes, remedies, users, limit, stack, thread }) {
  const userTable = table(users, [
    { title: "owner", key: (user) => user.owner },
    {
      title: "uses",
      key: (user) => user.amount,
      show: (user) => amountOf(limit, user.amount),
      style: "number",
    },
    shareColumn(users, (user) => user.amount),
  ]);
  return [
    card("alarm", reason),
    ...notes.map((note) => make("p", "", note)),
    remedies.length > 0 && card("", "What to change:", ...remedies),
    userTable && section("Who uses that limit", "", userTable),
    stack.length > 0 && section(`The stack of thread ${thread}`, "", frameList(stack)),
  ];
}

/** @param {Limit[]} limits */
function limitsSection(limits) {
  const shareOf = (/** @type {Limit} */ { used, max }) => (max ? used / max : 0);
  const limitTable = table(limits, [
    {
      title: "limit",
      key: (each) => (each.limit === "oom-kill" ? "the machine's RAM" : each.limit),
    },
    {
      title: "used",
      key: (each) => each.used,
      show: (each) => amountOf(each, each.used),
      style: "number",
    },
    {
      title: "of",
      key: (each) => each.max || Infinity,
      show: (each) => (each.max === null ? "no limit" : amountOf(each, each.max)),
      style: "number",
    },
    {
      title: "",
      key: shareOf,
      show: (each) =>
        each.max !== null && bar(shareOf(each), 1, shareOf(each) > 0.8 ? "growth" : "used"),
      style: "share",
    },
  ]);
  return limitTable && section("Limits", "", limitTable);
}

/** @param {WhyReport} report */
function headlineOfWhy({ failures, decisive, request, death, status }) {
  const failure = decisive === null ? undefined : failures[decisive];
  if (failure) return `${describeCall(failure)} failed: ${failure.cause}`;
  if (request)
    return `${formatBytes(request.bytes)} ${request.cause ? `would fail: ${request.cause}` : "meets no known limit"}`;
  if (death) return `It died of ${death.signal}`;
  if (failures.length > 0) return `${counted(failures.length, "failure")}, and it went on`;
  return status === undefined ? "Its limits, and how near it is to each" : "No allocation failed";
}

/** @param {WhyReport} report @returns {View} */
function whyView(report) {
  const { failures, decisive, request, death, occasion } = report;
  const failure = decisive === null ? undefined : failures[decisive];
  const scene = death || occasion;
  const failureTable = table(failures, [
    { title: "call", key: describeCall, show: (each) => withStack(describeCall(each), each.stack) },
    { title: "cause", key: (each) => each.cause, style: "tight" },
    { title: "role", key: (each) => each.role, style: "tight" },
    countColumn("times", (each) => each.count),
  ]);
  return {
    headline: headlineOfWhy(report),
    tone: failure && "bad",
    parts: [
      ...(failure ? explainFailure(failure) : []),
      request && request.reason && card("alarm", request.reason),
      occasion && card("alarm", occasion.text),
      death && death.message && card("alarm", `Its last words: ${death.message}`),
      ...report.inferences.map((inference) => card("caution", `Inferred: ${inference}`)),
      scene && section(`The stack of thread ${scene.thread}`, "", frameList(scene.stack)),
      limitsSection(report.limits),
      failureTable && section("Every failure", "The oldest first.", failureTable),
    ],
  };
}
