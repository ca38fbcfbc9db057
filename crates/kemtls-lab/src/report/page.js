// @ts-check
"use strict";

const root = document.documentElement;
const tooltip = /** @type {HTMLElement} */ (document.getElementById("tooltip"));
const collator = new Intl.Collator("en", { numeric: true });

/** @returns {"light" | "dark"} */
function theme() {
  const chosen = root.dataset.theme;
  if (chosen === "light" || chosen === "dark") return chosen;
  return matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}

/**
 * Numbers sort by value and names naturally. Empty cells stay last in both directions.
 * @param {HTMLTableCellElement} heading
 * @returns {void}
 */
function sortBy(heading) {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  /** @type {(a: HTMLTableRowElement, b: HTMLTableRowElement) => number} */
  const order = (a, b) => {
    const [x, y] = [a.cells[heading.cellIndex], b.cells[heading.cellIndex]];
    const emptiness = Number("empty" in x.dataset) - Number("empty" in y.dataset);
    const difference = Number(x.dataset.value) - Number(y.dataset.value);
    const byName = () => collator.compare(x.textContent ?? "", y.textContent ?? "");
    return emptiness || sign * (Number.isNaN(difference) ? byName() : difference);
  };
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort(order));
}

/**
 * Saves a chart in the theme that is showing, with its colours as plain values, which drawing
 * programs need.
 * @param {HTMLElement} view
 * @returns {void}
 */
function save(view) {
  const chart = /** @type {SVGSVGElement} */ (view.querySelector("svg"));
  const copy = /** @type {SVGSVGElement} */ (chart.cloneNode(true));
  const paint = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray"];
  const font = ["fill", "font-family", "font-size", "font-weight"];
  const twins = copy.querySelectorAll("[class]:not(g)");
  chart.querySelectorAll("[class]:not(g)").forEach((element, index) => {
    const style = getComputedStyle(element);
    for (const name of element.localName === "text" ? font : paint) {
      twins[index].setAttribute(name, style.getPropertyValue(name));
    }
  });
  for (const mark of copy.querySelectorAll(".mark")) {
    const title = document.createElementNS(chart.namespaceURI, "title");
    title.textContent = mark.getAttribute("aria-label");
    mark.prepend(title);
  }
  const text = new XMLSerializer().serializeToString(copy);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = `${view.dataset.name}.svg`;
  link.click();
}

/**
 * @param {HTMLElement} figure
 * @returns {void}
 */
function enableFigure(figure) {
  const views = [.../** @type {NodeListOf<HTMLElement>} */ (figure.querySelectorAll(".view"))];
  const buttons = [...figure.querySelectorAll(".switch button")];
  /** @type {(view: HTMLElement) => string[]} */
  const choices = (view) => (view.dataset.choices ?? "").split("\n");
  let shown = views[0];
  /** @type {(view: HTMLElement) => void} */
  const show = (view) => {
    shown = view;
    for (const other of views) other.hidden = other !== view;
    for (const button of buttons) {
      button.ariaPressed = String(choices(view).includes(button.textContent ?? ""));
    }
  };
  /** @type {(view: HTMLElement) => number} */
  const likeness = (view) => choices(view).filter((c) => choices(shown).includes(c)).length;
  for (const button of buttons) {
    button.addEventListener("click", () => {
      const fitting = views.filter((view) => choices(view).includes(button.textContent ?? ""));
      show(fitting.sort((a, b) => likeness(b) - likeness(a))[0]);
    });
  }
  figure.querySelector(".export")?.addEventListener("click", () => save(shown));
  show(shown);
}

/**
 * Shows the tooltip of whatever holds `target`, near a point of the window.
 * @param {EventTarget | null} target
 * @param {number} x
 * @param {number} y
 * @returns {void}
 */
function showTip(target, x, y) {
  const owner = target instanceof Element ? target.closest("[data-tip]") : null;
  tooltip.hidden = !owner;
  if (!owner) return;
  tooltip.textContent = owner.getAttribute("data-tip");
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(4, Math.min(x + 14, root.clientWidth - width - 4))}px`;
  tooltip.style.top = `${y + height + 24 < root.clientHeight ? y + 18 : Math.max(4, y - height - 10)}px`;
}

/**
 * Replaces the browser's own tooltips, which are slow and out of a keyboard's reach.
 * @returns {void}
 */
function enableTips() {
  for (const mark of document.querySelectorAll(".mark")) {
    const title = mark.querySelector("title");
    mark.setAttribute("data-tip", title?.textContent ?? "");
    mark.setAttribute("aria-label", title?.textContent ?? "");
    if (mark.querySelector("text")) mark.setAttribute("tabindex", "0");
    title?.remove();
  }
  for (const cell of document.querySelectorAll("td[title]")) {
    cell.setAttribute("data-tip", cell.getAttribute("title") ?? "");
    cell.removeAttribute("title");
  }
  addEventListener("pointermove", (event) => showTip(event.target, event.clientX, event.clientY));
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element)) return;
    const { left, bottom } = target.getBoundingClientRect();
    showTip(target, left, bottom - 10);
  });
  addEventListener("keydown", ({ key }) => {
    if (key === "Escape") tooltip.hidden = true;
  });
}

document.body.classList.add("scripted");
document.getElementById("theme")?.addEventListener("click", () => {
  root.dataset.theme = theme() === "dark" ? "light" : "dark";
});
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
document.querySelectorAll("figure").forEach(enableFigure);
enableTips();
