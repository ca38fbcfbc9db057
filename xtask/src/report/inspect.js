// @ts-check
// What the chore asks of a page. Each function measures what Chromium has laid out.
/* exported inspectCharts, inspectColours, inspectOpening, inspectSorting, unfold */

/** @type {(root: ParentNode, selector: string) => any[]} */
var all = (root, selector) => [...root.querySelectorAll(selector)];

/** @type {(a: DOMRect, b: DOMRect) => boolean} */
var overlap = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;

/**
 * Texts of a chart that cover each other or a point, or that pass its edge.
 * @param {Element} chart
 * @returns {string[]}
 */
function collisions(chart) {
  const edge = chart.getBoundingClientRect();
  const texts = all(chart, "text").map((text) => [text.textContent, text.getBoundingClientRect()]);
  const points = all(chart, ".point").map((point) => ["a point", point.getBoundingClientRect()]);
  const found = texts.length && texts[0][1].width > 0 ? [] : ["nothing is drawn"];
  texts.forEach(([name, box], index) => {
    if (box.left < edge.left || box.right > edge.right || box.top < edge.top || box.bottom > edge.bottom) {
      found.push(`"${name}" passes the edge`);
    }
    for (const [other, otherBox] of [...texts.slice(0, index), ...points]) {
      if (overlap(box, otherBox)) found.push(`"${name}" covers "${other}"`);
    }
    if (/no room for a label|NaN/.test(name)) found.push(name);
  });
  return found.map((fault) => `${chart.getAttribute("aria-label")}: ${fault}`);
}

/**
 * Series that look the same without colour: by their points' shapes, or their bars' patterns.
 * @param {Element} chart
 * @returns {string[]}
 */
function toldApartByColourAlone(chart) {
  /** @type {Map<string, string>} */
  const seriesOf = new Map();
  return all(chart, ".mark :is(.point, .bar)").flatMap((mark) => {
    const shape = mark.getAttribute("d")?.replace(/^M[^m]*/, "");
    const look = shape ?? mark.nextElementSibling?.getAttribute("fill") ?? "plain";
    const series = mark.classList[1];
    if (!seriesOf.has(look)) seriesOf.set(look, series);
    return seriesOf.get(look) === series ? [] : [`${series} looks like ${seriesOf.get(look)}`];
  });
}

/**
 * Bubbles whose area is out of proportion to the last figure of their tooltip.
 * @param {Element} chart
 * @returns {string[]}
 */
function misleadingBubbles(chart) {
  const bubbles = all(chart, ".bubble").map((bubble) => {
    const line = bubble.parentNode.getAttribute("data-tip").split("\n").at(-1);
    const value = Number(/: ([\d,.e+-]+)/.exec(line)?.[1].replaceAll(",", ""));
    return { line, value, area: bubble.r.baseVal.value ** 2 };
  });
  const fits = (/** @type {any} */ b) => (b.value / bubbles[0].value) * bubbles[0].area;
  return bubbles.filter((b) => !(Math.abs(b.area - fits(b)) < 0.02 * b.area + 0.1)).map((b) => b.line);
}

/**
 * What keeps a stranger from the answer: it or its chart is below the first screen, or a table's
 * main columns pass the edge.
 * @returns {string[]}
 */
function inspectOpening() {
  const faults = [".answer", "figure"].flatMap((selector) => {
    const bottom = all(document, selector)[0]?.getBoundingClientRect().bottom;
    return bottom > 0 && bottom <= innerHeight ? [] : [`the first ${selector} ends at ${bottom}`];
  });
  all(document, "details").forEach((details) => (details.open = true));
  const wide = all(document, ".scroller").filter((table) => table.scrollWidth > table.clientWidth);
  return [...faults, ...wide.map((table) => `"${table.previousElementSibling.textContent}" is too wide`)];
}

/**
 * Shows all that is folded away.
 * @returns {void}
 */
function unfold() {
  all(document, "details").forEach((details) => (details.open = true));
  all(document, ".more input").forEach((box) => (box.checked = true));
}

/**
 * Reaches every view through its figure's switches, and inspects it.
 * @returns {{ views: number, faults: string[] }}
 */
function inspectCharts() {
  const views = all(document, ".view");
  const faults = [...views].reverse().flatMap((view) => {
    const figure = view.closest("figure");
    const choices = view.dataset.choices.split("\n");
    for (const button of all(figure, ".switch button")) {
      if (choices.includes(button.textContent)) button.click();
    }
    const showing = all(figure, ".view").filter((other) => other.checkVisibility());
    if (showing.length !== 1 || showing[0] !== view) return [`${view.dataset.name} cannot be reached`];
    const chart = view.querySelector("svg");
    return [collisions, toldApartByColourAlone, misleadingBubbles].flatMap((check) => check(chart));
  });
  return { views: views.length, faults };
}

/**
 * Sorts by every column both ways, and reads the order from the text that is shown.
 * @returns {string[]}
 */
function inspectSorting() {
  return all(document, "th").flatMap((heading) =>
    [1, -1].flatMap((sign) => {
      const body = heading.closest("table").tBodies[0];
      const count = body.rows.length;
      heading.querySelector("button").click();
      const cells = all(body, "tr").map((row) => row.cells[heading.cellIndex]);
      const shown = cells.filter((cell) => !("empty" in cell.dataset));
      /** @type {(cell: Element) => string} */
      const text = (cell) => cell.firstChild?.textContent ?? "";
      const sorted = shown.slice(1).every((cell, index) => {
        const [before, after] = [text(shown[index]), text(cell)];
        const step = Number(after.replaceAll(",", "")) - Number(before.replaceAll(",", ""));
        const numeric = "value" in cell.dataset && "value" in shown[index].dataset;
        return !(sign * (numeric ? step : after.localeCompare(before, "en", { numeric: true })) < 0);
      });
      const emptyLast = shown.every((cell, index) => cell === cells[index]);
      const told = heading.ariaSort === (sign > 0 ? "ascending" : "descending");
      return sorted && emptyLast && told && cells.length === count ? [] : [`${heading.textContent} does not sort`];
    }),
  );
}

/**
 * The paper's luminance, and the least contrast of any text on it, by WCAG's formulas.
 * @returns {{ paper: number, contrast: number }}
 */
function inspectColours() {
  /** @type {(colour: string) => number} */
  const luminance = (colour) => {
    const parts = (colour.match(/[\d.]+/g) ?? []).map((part) => Number(part) / 255);
    const [r, g, b] = parts.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const paper = luminance(getComputedStyle(all(document, ".paper")[0]).fill);
  const inks = [
    ...all(document, "text").map((text) => getComputedStyle(text).fill),
    ...all(document, "td, small, p, a, dt").map((element) => getComputedStyle(element).color),
  ];
  const contrasts = [...new Set(inks)].map(luminance).map((ink) => (ink + 0.05) / (paper + 0.05));
  return { paper, contrast: Math.min(...contrasts.map((ratio) => Math.max(ratio, 1 / ratio))) };
}
