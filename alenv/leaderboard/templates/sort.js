// Table sorting and scroll restoration. Clicking a header cell sorts by its column, and clicking
// again reverses the order. Empty cells sort last, and rows stay within their row group. The sort
// order is stored in the query string, so that it survives history navigation.

/** Replace the values of the query parameter `name`, without adding a history entry. */
function setQueryParameter(name, values) {
  const url = new URL(location);
  url.searchParams.delete(name);
  for (const value of values) url.searchParams.append(name, value);
  history.replaceState(history.state, "", url);
}

/** Parse a cell's leading number. ">20" gives Infinity, and "<0.001" gives 0.001. */
function parseCellNumber(text) {
  return text.startsWith(">") ? Infinity : parseFloat(text.replace("<", ""));
}

/** Sort each row group by `columnIndex`. `direction` is "ascending" or "descending". */
function sortTable(table, columnIndex, direction) {
  const headerCells = [...table.tHead.rows[0].cells];
  if (!headerCells[columnIndex]) return;
  for (const headerCell of headerCells) headerCell.removeAttribute("aria-sort");
  headerCells[columnIndex].setAttribute("aria-sort", direction);
  const sign = direction === "descending" ? -1 : 1;
  const getCellText = (row) => row.cells[columnIndex].textContent.trim();
  for (const body of table.tBodies) {
    const rows = [...body.rows].filter((row) => !row.matches(".group"));
    rows.sort((leftRow, rightRow) => {
      const [left, right] = [getCellText(leftRow), getCellText(rightRow)];
      if (!left || !right) return !left - !right;
      const difference = parseCellNumber(left) - parseCellNumber(right);
      return sign * (difference || left.localeCompare(right, "en", { numeric: true }));
    });
    body.append(...rows);
  }
}

for (const table of document.querySelectorAll("table.sortable")) {
  const savedOrder = new URL(location).searchParams.get(table.id);
  if (savedOrder) sortTable(table, ...savedOrder.split("-"));
  for (const headerCell of table.tHead.rows[0].cells) {
    headerCell.addEventListener("click", () => {
      const direction = headerCell.ariaSort === "ascending" ? "descending" : "ascending";
      sortTable(table, headerCell.cellIndex, direction);
      setQueryParameter(table.id, [`${headerCell.cellIndex}-${direction}`]);
    });
  }
}

// The browser restores the scroll position of the page, but not that of each wide table.
const scrollContainers = [...document.querySelectorAll(".scroll")];
for (const [index, container] of scrollContainers.entries()) {
  container.scrollLeft = history.state?.scrollOffsets?.[index] ?? 0;
}
document.addEventListener("click", (event) => {
  if (event.target.closest("a")) {
    const scrollOffsets = scrollContainers.map((container) => container.scrollLeft);
    history.replaceState({ scrollOffsets }, "");
  }
});
