// Where an arrow key leads in a grid.

// Rows may be short, at the divider and at the end, so up and down go by where the cells are.
export function neighbourInGrid(cells, from, key) {
  if (key === "ArrowLeft") return cells[cells.indexOf(from) - 1];
  if (key === "ArrowRight") return cells[cells.indexOf(from) + 1];
  const sign = key === "ArrowUp" ? -1 : 1;
  const along = (cell) => sign * (cell.offsetTop - from.offsetTop);
  const across = (cell) => Math.abs(cell.offsetLeft - from.offsetLeft);
  const beyond = cells.filter((cell) => along(cell) > 0);
  return beyond.sort((one, other) => along(one) - along(other) || across(one) - across(other))[0];
}
