"use strict";

const Trawl = {
  data: JSON.parse(document.getElementById("report-data").textContent),
  // For searching: nobody types a title's accents, curly quotes or long dashes.
  fold: (text) =>
    text.normalize("NFKD").replace(/\p{M}|\p{Cf}/gu, "").replace(/[‘’‚ʼ′`]/g, "'").replace(/[“”„«»]/g, '"').replace(/\p{Pd}/gu, "-").toLowerCase(),
};

(() => {
  const FOLDED_ROWS = 12;
  const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

  function compare(a, b) {
    if (a.dataset.sort || b.dataset.sort) return (a.dataset.sort ?? -Infinity) - (b.dataset.sort ?? -Infinity);
    return collator.compare(a.textContent, b.textContent);
  }

  function enliven(block) {
    const body = block.querySelector("tbody");
    if (!body) return;
    const search = block.querySelector("input");
    const more = block.querySelector(".table-end button");
    const headings = [...block.querySelectorAll("th")];
    const rows = [...body.rows];
    const texts = new Map(rows.map((row) => [row, Trawl.fold([...row.cells].map((c) => c.textContent).join("\n"))]));
    let folded = true;

    function show() {
      const words = Trawl.fold(search?.value ?? "").split(/\s+/);
      let matches = 0;
      for (const row of rows) {
        const match = words.every((word) => texts.get(row).includes(word));
        matches += match;
        row.hidden = !match || (folded && matches > FOLDED_ROWS);
      }
      more.hidden = matches <= FOLDED_ROWS;
      more.textContent = folded ? "Show all" : "Show fewer";
      const total = `${rows.length.toLocaleString("en")} ${rows.length === 1 ? "row" : "rows"}`;
      block.querySelector("output").value = matches < rows.length ? `${matches} of ${total}` : total;
    }

    function sortBy(heading) {
      const column = heading.cellIndex;
      const numeric = rows.some((row) => row.cells[column].dataset.sort);
      const was = heading.getAttribute("aria-sort");
      const descending = was ? was === "ascending" : numeric;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
      for (const row of rows) body.append(row);
      show();
    }

    if (search) search.hidden = false;
    search?.addEventListener("input", show);
    more.addEventListener("click", () => {
      folded = !folded;
      show();
      if (folded) block.scrollIntoView({ block: "nearest" });
    });
    for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
    show();
  }

  document.querySelectorAll(".table").forEach(enliven);
})();
