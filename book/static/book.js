// What the theme lacks: figures that open larger, tables that fit a phone, and small repairs.

// A click or Enter opens the figure over the page. Another click, or Escape, closes it.
function makeEnlargeable(image) {
  function enlarge() {
    const dialog = document.createElement("dialog");
    dialog.className = "enlarged";
    dialog.append(Object.assign(new Image(), { src: image.src, alt: image.alt }));
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("keydown", (event) => event.key === "Escape" && dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }
  image.tabIndex = 0;
  image.addEventListener("click", enlarge);
  image.addEventListener("keydown", (event) => event.key === "Enter" && enlarge());
}

// A table that is too wide becomes one block for each row, with the column's name by each value.
function makeStackable(table) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
  for (const cell of table.querySelectorAll("tbody :is(td, th)")) {
    cell.dataset.column = names[cell.cellIndex] ?? "";
  }
  const frame = table.parentElement;
  function fit() {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", frame.scrollWidth > frame.clientWidth);
  }
  fit(); // at once, so that a link to a heading further down finds it in its final place
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(frame);
}

// A line may break after a hyphen, which would make "--out" read as "-out". Keep each option whole.
function keepOptionsWhole(code) {
  const texts = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (texts.nextNode()) nodes.push(texts.currentNode);
  for (const node of nodes) {
    const parts = node.data.split(/(\[?--[a-z-]+)/); // every second part is an option
    const whole = (textContent) =>
      Object.assign(document.createElement("span"), { className: "option-name", textContent });
    node.replaceWith(...parts.map((part, i) => (i % 2 ? whole(part) : part)));
  }
}

// Search quotes a page from its top, which holds the buttons and a list of headings. Skip those.
function quoteArticlesOnly() {
  const toText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => toText(html, anchor || "article");
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("article img:not(a img)").forEach(makeEnlargeable);
  document.querySelectorAll("article table:has(thead)").forEach(makeStackable);
  document.querySelectorAll("article :is(code, pre)").forEach(keepOptionsWhole);
  if (document.getElementById("search-results")) quoteArticlesOnly();
});
