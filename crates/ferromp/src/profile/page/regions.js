// The inside of each region: a flame graph, its tables, and its source with the time of each line.
/* global add, addButton, addSource, addSourceLine, addTable, buildTree, data, duration, percent, placeName */
/* exported addRegions */

/** Of what the graph shows, a narrower call is left out. */
const NARROWEST_CALL = 0.004;
/** A line with a smaller share of its region is shown only beside a hotter one. */
const COLDEST_LINE = 0.005;
const LINES_AROUND = 3;

/**
 * @param {HTMLElement} parent
 * @param {Region} region
 */
function addFlameGraph(parent, region) {
  const readout = add(parent, "p", "Each bar lies below its caller. Choose one to widen it, and the top one to go back.", "faint");
  const graph = add(parent, "div", "", "flame");
  const callees = buildTree(region.calls, () => true);
  const seconds = [...callees.values()].reduce((sum, node) => sum + node.call.seconds, 0);
  /** @type {CallNode} */
  const root = { call: { caller: null, place: region.place, is_users: true, seconds, parallel_seconds: seconds }, callees };

  /**
   * @param {HTMLElement} row
   * @param {CallNode} node
   * @param {number} outer the time of its caller
   * @param {number} shown the time of the graph's width
   */
  const addBar = (row, node, outer, shown) => {
    const { place, is_users, seconds: own } = node.call;
    const column = add(row, "div");
    column.style.width = `${(100 * own) / outer}%`;
    const name = node === root ? `region at ${placeName(place)}` : place.function;
    const bar = addButton(column, name, () => show(node), is_users ? "own" : "");
    bar.title = `${name}: ${duration(own)}, ${percent(own / seconds)} of the region's work`;
    for (const event of ["pointerenter", "focus"]) bar.addEventListener(event, () => (readout.textContent = bar.title));
    const below = add(column, "div", "", "callees");
    const wide = [...node.callees.values()].filter((callee) => callee.call.seconds >= NARROWEST_CALL * shown);
    for (const callee of wide.sort((a, b) => b.call.seconds - a.call.seconds)) addBar(below, callee, own, shown);
    return bar;
  };
  /** @param {CallNode} node */
  const show = (node) => {
    const hadFocus = graph.contains(document.activeElement);
    graph.replaceChildren();
    if (node !== root) addButton(graph, `region at ${placeName(region.place)}`, () => show(root), "own");
    const bar = addBar(graph, node, node.call.seconds, node.call.seconds);
    if (hadFocus) bar.focus();
  };
  show(root);
}

/**
 * @param {HTMLElement} parent
 * @param {Region} region
 */
function addTimedSource(parent, { lines, work_seconds: whole }) {
  /** @type {Map<string, Map<number, number>>} */
  const files = new Map();
  for (const { place: { file, line }, seconds } of lines) {
    if (file === null || line === null || data.sources[file] === undefined) continue;
    const times = files.get(file) ?? new Map();
    files.set(file, times.set(line, (times.get(line) ?? 0) + seconds));
  }
  for (const [file, times] of files) {
    const hot = [...times].filter(([, seconds]) => seconds >= COLDEST_LINE * whole).map(([line]) => line);
    const numbers = Object.keys(data.sources[file]).map(Number);
    const shown = numbers.filter((number) => hot.some((line) => Math.abs(line - number) <= LINES_AROUND));
    if (shown.length === 0) continue;
    const figure = add(parent, "figure", "", "source timed");
    add(figure, "figcaption", file);
    shown.forEach((number, index) => {
      const [row, seconds] = [addSourceLine(figure, file, number), times.get(number)];
      row.prepend(add(row, "span", seconds ? `${duration(seconds)} ${percent(seconds / whole).padStart(4)}` : "", "time"));
      if (seconds) row.style.background = `rgb(244 177 62 / ${0.1 + (0.6 * seconds) / whole})`;
      row.classList.toggle("after-gap", index > 0 && shown[index - 1] < number - 1);
    });
  }
}

/**
 * Gives a function that opens the region with an index, and goes there.
 * @param {HTMLElement} parent
 * @param {Process} process
 * @param {Table[][]} insides
 */
function addRegions(parent, { regions, seconds }, insides) {
  const openers = regions.map((region, index) => {
    const section = add(parent, "details", "", "region");
    const share = percent(Math.min(region.seconds / seconds, 1));
    const samples = region.samples > 0 ? `, ${region.samples} samples` : "";
    const summary = add(section, "summary", `${placeName(region.place)}: ${duration(region.seconds)}, ${share} of the run${samples}`);
    const details = add(section, "div");
    const fill = () => {
      if (!section.open || details.hasChildNodes()) return;
      if (region.calls.length > 0) addFlameGraph(details, region);
      else add(details, "p", "The profile has no samples of this region's code.", "faint");
      addTimedSource(details, region);
      if (!details.querySelector(".source")) addSource(details, region.place);
      for (const table of insides[index]) addTable(details, table);
    };
    section.addEventListener("toggle", fill);
    section.open = index === 0 && region.samples > 0;
    // Short regions would bury the rest of the page, and appear when they are chosen in the timeline.
    section.hidden = index >= 10;
    fill();
    return () => {
      Object.assign(section, { open: true, hidden: false });
      fill();
      summary.focus();
      section.scrollIntoView();
    };
  });
  return (/** @type {number} */ index) => openers[index]?.();
}
