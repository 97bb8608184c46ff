/** @param {Model.Section} section @returns {HTMLElement} */
function drawSection({ title, explanation, parts }) {
  const lead = explanation && make("p", "faint", explanation);
  return make("section", "", title && make("h2", "", title), lead, ...parts.map(drawPart));
}

/** @param {Model.Card} card */
function drawCard({ tone, text, commands }) {
  const lines = commands.map((command) => make("code", "", command));
  return make("div", `card ${tone}`, make("p", "", text), ...lines);
}

/** @param {Model.Segment[]} segments */
function drawSegments(segments) {
  const pieces = segments.map(({ label, bytes, colour }) => {
    const piece = make("div", colour);
    piece.style.flex = `${bytes} 0 0`;
    piece.title = `${label}: ${formatBytes(bytes)}`;
    return piece;
  });
  return make("div", "bar whole", ...pieces);
}

/** @param {Model.Part} part @returns {Child} */
function drawPart(part) {
  if (part.section) return drawSection(part.section);
  if (part.paragraph) return make("p", part.paragraph.tone, part.paragraph.text);
  if (part.card) return drawCard(part.card);
  if (part.table) return new TableView(part.table).draw();
  if (part.stack) return drawLongStack(part.stack);
  if (part.flame) return new FlameView(part.flame).draw();
  if (part.segments) return drawSegments(part.segments);
  if (part.legend) return drawLegend(part.legend);
  if (part.grid) return drawGrid(part.grid);
  if (part.lifetimes) return drawLifetimes(part.lifetimes);
  if (part.curves) return drawCurves(part.curves);
  return null;
}

/** @param {Model.Page} page */
function drawPage({ command, subject, headline, tone, parts }) {
  document.title = `${subject}: ${headline}`;
  const caption = make("div", "faint", `memwalk ${command} · ${subject}`);
  const heading = make("h1", tone, headline);
  document.body.append(make("main", "", caption, heading, ...parts.map(drawPart)));
}

drawPage(JSON.parse(document.getElementsByTagName("script")[0].text));
