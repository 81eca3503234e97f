// A click on a heading sorts the table: numbers with the largest first, text from A. A second
// click turns the order round.
const body = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];

function numberIn(text) {
  const number = text === "inf" ? Number.MAX_VALUE : parseFloat(text);
  return Number.isNaN(number) ? -Number.MAX_VALUE : number;
}

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const isText = heading.classList.contains("text");
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.ariaSort = ascending ? "ascending" : "descending";

    const order = isText
      ? new Intl.Collator("en", { numeric: true }).compare
      : (a, b) => numberIn(a) - numberIn(b);
    const text = (row) => row.cells[column].textContent;
    const rows = [...body.rows].sort((a, b) => order(text(a), text(b)) * (ascending ? 1 : -1));
    for (const row of rows) body.append(row);
  });
});
