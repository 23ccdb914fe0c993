// Uses a profile's page as a reader would, and writes what it sees into the page as JSON.
"use strict";
/* global KeyboardEvent, PointerEvent */

/** @param {string} selector */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/** @param {string} selector */
function texts(selector) {
  return all(selector).map((element) => element.textContent);
}

/**
 * @param {string} type
 * @param {number} x a share of the plot's width
 * @param {number} y a share of its height
 */
function point(type, x, y) {
  const box = all(".lanes")[0].getBoundingClientRect();
  const [clientX, clientY] = [box.left + x * box.width, box.top + y * box.height];
  all(".lanes")[0].dispatchEvent(new PointerEvent(type, { clientX, clientY, bubbles: true }));
}

/** @param {string[]} keys */
function press(...keys) {
  for (const key of keys) all(".plot")[0].dispatchEvent(new KeyboardEvent("keydown", { key }));
}

/** The colours at a quarter and at three quarters of the first lane, and what the page says around them. */
function look() {
  const canvas = /** @type {HTMLCanvasElement} */ (all(".lanes")[0]);
  const pixel = (/** @type {number} */ x) => [...(canvas.getContext("2d")?.getImageData(x * canvas.width, 0, 1, 1).data ?? [])];
  point("pointermove", 0.75, 0);
  const [readout] = texts(".readout");
  return { colours: [pixel(0.25), pixel(0.75)], axis: texts(".axis span"), names: texts(".names span"), readout };
}

/** @type {Record<string, unknown>} */
const seen = { title: document.title, headings: texts("h1"), images: all("img").length, whole: look() };
seen.findings = texts(".findings li");
seen.marked = texts(".findings .marked code");
seen.height = all(".lanes")[0].clientHeight;

point("pointerdown", 0.5, 0.5);
point("pointerup", 1, 0.53);
seen.zoomed = look();
all(".controls button").filter((button) => button.textContent === "Zoom out").forEach((button) => button.click());
seen.zoomedOut = look();
press("+", "Escape");
seen.restored = look();
press("ArrowDown", "ArrowLeft", "[", "[");
seen.byKeys = { readout: texts(".readout")[0], names: texts(".names span"), keys: texts(".keys")[0] };
seen.readoutGap = all(".chart")[0].getBoundingClientRect().top - all(".readout")[0].getBoundingClientRect().bottom;
press("Escape");
seen.flames = texts(".flame button");
seen.timedLines = texts(".timed div");
all(".flame button").at(-1)?.click();
seen.widened = texts(".flame button");
const box = all(".lanes")[0].getBoundingClientRect();
all(".strip")[0]?.dispatchEvent(new PointerEvent("click", { clientX: box.left + 0.75 * box.width, clientY: box.top }));
seen.regions = texts(".region > summary");
seen.openRegions = texts(".region[open] > summary");
seen.openProcesses = texts(".process[open] > summary");
seen.jobHeaders = texts(".job th");
seen.comparison = texts(".comparison");
seen.notes = texts(".process > p");
all(".by-region")[0]?.click();
seen.byRegion = look();

seen.calls = texts(".call .name");
seen.namesEndAt = Math.max(...all(".call .name").map((name) => name.getBoundingClientRect().left + name.scrollWidth));
seen.width = document.documentElement.clientWidth;
all(".libraries")[0]?.click();
seen.allCalls = texts(".call .name");
all(".call .has-source")[0]?.click();
seen.callSource = texts(".tree .marked code");

// The escapes keep the browser from writing entities.
const escaped = JSON.stringify(seen).replace(/[<>&]/g, (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`);
document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: escaped }));
