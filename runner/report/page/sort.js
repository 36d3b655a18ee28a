// @ts-check
"use strict";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Sorts the table by a column, or turns its order around. Empty cells stay last.
 * @param {HTMLTableCellElement} header
 */
function sortBy(header) {
  const table = /** @type {HTMLTableElement} */ (header.closest("table"));
  const numeric = header.classList.contains("figure");
  const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";

  const rows = Array.from(table.tBodies[0].rows, (row) => {
    const cell = row.cells[header.cellIndex];
    return { row, key: cell.dataset.value ?? cell.textContent ?? "" };
  });
  rows.sort((a, b) => {
    if (a.key === "" || b.key === "") return Number(a.key === "") - Number(b.key === "");
    const order = numeric ? Number(a.key) - Number(b.key) : collator.compare(a.key, b.key);
    return descending ? -order : order;
  });
  for (const { row } of rows) table.tBodies[0].append(row);
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => sortBy(header));
}
