/**
 * Amounts of memory against time, on one scale.
 * @param {Model.Curve[]} curves
 */
function drawCurves(curves) {
  const canvas = make("canvas", "");
  const detail = readout();
  Object.assign(canvas, { width: 2000, height: 360, ariaLabel: "Memory against time" });
  canvas.setAttribute("role", "img");
  const duration = Math.max(1, ...curves.flatMap((curve) => curve.nanoseconds));
  const most = Math.max(1, ...curves.flatMap((curve) => curve.bytes));
  const margin = 4;

  drawInTheme((colourOf) => {
    const context = canvas.getContext("2d");
    if (!context) return;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.lineWidth = margin;
    for (const { colour, nanoseconds, bytes } of curves) {
      context.strokeStyle = colourOf(colour);
      context.beginPath();
      nanoseconds.forEach((time, i) => {
        const y = margin + (canvas.height - 2 * margin) * (1 - bytes[i] / most);
        context.lineTo((canvas.width * time) / duration, y);
      });
      context.stroke();
    }
  });
  canvas.onmousemove = (event) => {
    const time = (duration * Math.max(0, event.offsetX)) / canvas.clientWidth;
    const amounts = curves.map(({ label, nanoseconds, bytes }) => {
      const passed = nanoseconds.filter((each) => each <= time).length;
      return `${label} ${formatBytes(bytes[passed - 1])}`;
    });
    detail.textContent = `${formatDuration(time)}: ${amounts.join(", ")}`;
  };
  const top = make("div", "readout", `${formatBytes(most)} at the top, and 0 at the bottom`);
  const axis = drawAxis((share) => formatDuration(share * duration));
  return make("div", "", top, canvas, axis, drawLegend(curves), detail);
}
