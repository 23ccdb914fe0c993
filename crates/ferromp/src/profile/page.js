// Draws a profile. Text from the program enters the page only through `textContent`.
"use strict";

/** @typedef {{start_seconds: number, bucket_seconds: number, buckets: number[][]}} Timeline */
/** @typedef {{what: string, advice: string, cost: number}} Finding */
/** @typedef {{seconds: number, findings: Finding[], timelines: Timeline[]}} Process */
/** @typedef {{summary: string, tables: {header: string[], rows: string[][]}[]}} Tables */

const SHADES = [
  ["serial", "#8c8c8c"],
  ["work", "#2b83ba"],
  ["tasks", "#4daf7c"],
  ["barrier or task wait", "#f4b13e"],
  ["lock wait", "#d7443e"],
];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 */
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

/** @param {number} seconds */
function duration(seconds) {
  return seconds < 1 ? `${(seconds * 1000).toPrecision(3)} ms` : `${seconds.toFixed(2)} s`;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Timeline} timeline
 * @param {number} seconds
 */
function draw(canvas, timeline, seconds) {
  Object.assign(canvas, { width: 2048, height: 100 });
  const context = canvas.getContext("2d");
  if (!context) return;
  /** @param {number} index */
  const edge = (index) => Math.round(((timeline.start_seconds + index * timeline.bucket_seconds) / seconds) * 2048);
  timeline.buckets.forEach((shares, index) => {
    let top = 100;
    shares.forEach((share, shade) => {
      top -= share;
      context.fillStyle = SHADES[shade][1];
      context.fillRect(edge(index), top, edge(index + 1) - edge(index), share);
    });
  });
}

/** @param {Process} process */
function showTimelines(process) {
  const legend = add(document.body, "p", "", "legend");
  for (const [name, colour] of SHADES) add(legend, "span", name).style.borderColor = colour;
  const lanes = add(document.body, "div");
  const axis = add(document.body, "div", "", "axis");
  for (const part of [0, 0.25, 0.5, 0.75, 1]) add(axis, "span", duration(part * process.seconds));
  const readout = add(document.body, "p", "", "readout");
  process.timelines.forEach((timeline, number) => {
    const lane = add(lanes, "div", "", "lane");
    add(lane, "span", `thread ${number}`);
    const canvas = add(lane, "canvas");
    draw(canvas, timeline, process.seconds);
    canvas.addEventListener("pointermove", (event) => {
      const time = (event.offsetX / canvas.clientWidth) * process.seconds;
      const shares = timeline.buckets[Math.floor((time - timeline.start_seconds) / timeline.bucket_seconds)] ?? [];
      const parts = shares.flatMap((share, shade) => (share > 0 ? [`${share}% ${SHADES[shade][0]}`] : []));
      readout.textContent = `Thread ${number} at ${duration(time)}: ${parts.join(", ") || "idle"}`;
    });
  });
}

/** @type {{profile: {command: string[], processes: Process[]}, tables: Tables[]}} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
add(document.body, "h1", `Profile of ${data.profile.command.join(" ")}`);
if (data.profile.processes.length === 0) add(document.body, "p", "Nothing was measured: the program did not use OpenMP.");
data.profile.processes.forEach((process, index) => {
  add(document.body, "h2", data.tables[index].summary);
  const findings = add(document.body, "ol");
  for (const { what, advice, cost } of process.findings) {
    add(add(findings, "li", `${what} That is ${Math.round(cost * 100)}% of the threads' time.`), "div", advice, "advice");
  }
  showTimelines(process);
  for (const { header, rows } of data.tables[index].tables) {
    const table = add(document.body, "table");
    [header, ...rows].forEach((cells, position) => {
      const row = add(table, "tr");
      for (const cell of cells) add(row, position === 0 ? "th" : "td", cell);
    });
  }
});
