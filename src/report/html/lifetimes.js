/**
 * A row for each place, with time to the right. All rows are equally high, and a box is as wide as
 * its life, or one pixel.
 * @param {Model.LifetimeChart} chart
 */
function drawLifetimes({ start, end, lanes }) {
  const duration = Math.max(1, end - start);
  const seconds = (/** @type {number} */ time) => `${(time / 1e9).toFixed(6)}s`;
  const detail = readout();

  /** @param {Model.Lifetime} lifetime */
  function drawBox({ label, colour, from, until }) {
    const box = make("div", colour, label);
    box.style.left = `${(100 * (from - start)) / duration}%`;
    box.style.width = `${(100 * Math.max(0, until - from)) / duration}%`;
    box.title = `${label}: from ${seconds(from)}, for ${formatDuration(until - from)}`;
    box.onmouseenter = () => (detail.textContent = box.title);
    return box;
  }

  const rows = lanes.flatMap(({ label, boxes }) => [
    make("code", "", label),
    make("div", "lane", ...boxes.map(drawBox)),
  ]);
  const axis = drawAxis((share) => seconds(start + share * duration));
  return make("div", "", make("div", "lanes", ...rows, make("span", ""), axis), detail);
}
