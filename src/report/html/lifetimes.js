/**
 * Each box has its addresses upwards, and its life to the right.
 * @param {Model.LifetimeChart} chart
 */
function drawLifetimes(chart) {
  const canvas = make("canvas", "");
  const detail = readout();
  Object.assign(canvas, { width: 2000, height: 760, ariaLabel: "Addresses against time" });
  canvas.setAttribute("role", "img");
  const xOf = (/** @type {number} */ time) =>
    (canvas.width * (time - chart.start)) / chart.duration;
  const boxes = chart.boxes.map(({ label, bottom, bytes, from, until }) => {
    const hasEnded = until !== undefined;
    const x = xOf(from);
    const right = until === undefined ? canvas.width : xOf(until);
    const height = Math.max(hasEnded ? 6 : 1, (canvas.height * bytes) / chart.height);
    const y = Math.max(0, canvas.height * (1 - bottom / chart.height) - height);
    return { label, hasEnded, x, y, width: Math.max(2, right - x), height };
  });
  // The boxes that ended are the interesting ones, so they are drawn on top.
  boxes.sort((a, b) => Number(a.hasEnded) - Number(b.hasEnded));

  drawInTheme((colour) => {
    const context = canvas.getContext("2d");
    if (!context) return;
    context.clearRect(0, 0, canvas.width, canvas.height);
    for (const { hasEnded, x, y, width, height } of boxes) {
      context.fillStyle = colour(hasEnded ? "free" : "used");
      context.fillRect(x, y, Math.max(2, width - 3), height > 3 ? height - 1 : height);
    }
  });
  canvas.onmousemove = (event) => {
    const [x, y] = [event.offsetX, event.offsetY].map(
      (at) => (at * canvas.width) / canvas.clientWidth
    );
    const under = boxes.filter(
      (box) => x >= box.x && x <= box.x + box.width && y >= box.y && y <= box.y + box.height
    );
    const label = under.length > 0 ? under[under.length - 1].label : "";
    const seconds = (chart.start + (chart.duration * x) / canvas.width) / 1e9;
    detail.textContent = `${seconds.toFixed(6)}s ${label}`;
  };
  return make("div", "", canvas, detail);
}
