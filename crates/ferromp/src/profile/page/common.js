// The profile, and what all parts of the page use. Text from the program enters the page only through `textContent`.
/* exported add, addButton, addSource, addSourceLine, addTable, data, duration, hasSource, percent, placeName */
"use strict";

/**
 * These are the parts of model.rs that the page reads.
 * @typedef {{file: string | null, line: number | null, function: string, offset: number | null}} Place
 * @typedef {{start_seconds: number, bucket_seconds: number, buckets: number[][], regions: [number, number | null][], thread: number | null}} Timeline
 * @typedef {{fault: string, place: Place, what: string, advice: string, cost: number, saving_seconds: number | null}} Finding
 * @typedef {{caller: number | null, place: Place, is_users: boolean, is_inside?: boolean, seconds: number, parallel_seconds: number}} Call
 * @typedef {{place: Place, seconds: number}} Line
 * @typedef {{place: Place, seconds: number, work_seconds: number, samples: number, functions: {name: string, seconds: number}[], lines: Line[], calls: Call[]}} Region
 * @typedef {{seconds: number, regions: Region[], findings: Finding[], timelines: Timeline[], calls: Call[]}} Process
 * @typedef {{command: string[], processes: Process[], findings: Finding[]}} Profile
 * @typedef {{header: string[], rows: string[][]}} Table
 * @typedef {{summary: string, tables: Table[], insides: Table[][]}} Tables
 * @typedef {{summary: string, tables: Table[], findings: Finding[], shown: number[], idle: number[]}} Job
 * @typedef {Record<string, Record<number, string>>} Sources
 * @typedef {{profile: Profile, job: Job | null, comparison: string | null, tables: Tables[], sources: Sources}} Data
 */

/** @type {Data} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 */
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

/**
 * @param {HTMLElement} parent
 * @param {string} text
 * @param {() => void} action
 */
function addButton(parent, text, action, className = "") {
  const button = add(parent, "button", text, className);
  button.addEventListener("click", action);
  return button;
}

/**
 * A time, with enough digits to tell it from one that differs by `step`.
 * @param {number} seconds
 */
function duration(seconds, step = seconds / 10) {
  const size = Math.max(seconds, step);
  const [scale, unit] = size >= 1 ? [1, "s"] : size >= 1e-3 ? [1e-3, "ms"] : [1e-6, "µs"];
  const decimals = step > 0 ? Math.ceil(1 - Math.log10(step / scale)) : 0;
  return `${(seconds / scale).toFixed(Math.min(Math.max(decimals, 0), 9))} ${unit}`;
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {Place} place */
function placeName(place) {
  if (place.file !== null && place.line !== null) return `${place.file.split("/").pop()}:${place.line} (${place.function})`;
  return place.offset ? `${place.function}+0x${place.offset.toString(16)}` : place.function || "an unknown place";
}

/** @param {Place} place */
function hasSource({ file, line }) {
  return file !== null && line !== null && data.sources[file]?.[line] !== undefined;
}

/**
 * The lines around a place, if the page has them.
 * @param {HTMLElement} parent
 * @param {Place} place
 */
function addSource(parent, place) {
  if (place.file === null || place.line === null || !hasSource(place)) return;
  const figure = add(parent, "figure", "", "source");
  add(figure, "figcaption", place.file);
  for (let number = place.line - 3; number <= place.line + 6; number++) {
    if (data.sources[place.file][number] === undefined) continue;
    addSourceLine(figure, place.file, number).classList.toggle("marked", number === place.line);
  }
}

/**
 * @param {HTMLElement} figure
 * @param {string} file
 * @param {number} number
 */
function addSourceLine(figure, file, number) {
  const row = add(figure, "div");
  add(row, "span", String(number));
  add(row, "code", data.sources[file][number]);
  return row;
}

/**
 * @param {HTMLElement} parent
 * @param {Table} table
 */
function addTable(parent, { header, rows }) {
  const table = add(add(parent, "div", "", "table"), "table");
  [header, ...rows].forEach((cells, position) => {
    const row = add(table, "tr");
    for (const cell of cells) add(row, position === 0 ? "th" : "td", cell);
  });
}
