/** @param {Model.Grid} grid */
function drawGrid({ title, cell_bytes: cellBytes, cells: digits, keys }) {
  const cells = digits.length;
  const canvas = make("canvas", "pages");
  const detail = readout();
  canvas.width = Math.min(1024, Math.max(128, 2 ** Math.ceil(Math.log2(Math.sqrt(cells * 4)))));
  canvas.height = Math.ceil(cells / canvas.width);
  canvas.setAttribute("role", "img");
  canvas.ariaLabel = `The pages of ${title}`;

  drawInTheme((colour) => {
    const context = canvas.getContext("2d");
    if (!context) return;
    const palette = keys.map((key) => colour(key.colour));
    for (let cell = 0; cell < cells; ++cell) {
      context.fillStyle = palette[Number(digits[cell])];
      context.fillRect(cell % canvas.width, Math.floor(cell / canvas.width), 1, 1);
    }
  });

  canvas.onmousemove = (event) => {
    const scale = canvas.width / canvas.clientWidth;
    const cell =
      Math.floor(event.offsetY * scale) * canvas.width + Math.floor(event.offsetX * scale);
    if (cell < 0 || cell >= cells) return;
    detail.textContent = `${formatBytes(cell * cellBytes)} in: ${keys[Number(digits[cell])].label}`;
  };
  const scale = ` ${formatBytes(cells * cellBytes)}, ${formatBytes(cellBytes)} a square`;
  return make("div", "", make("h3", "", title, make("span", "faint", scale)), canvas, detail);
}
