// What each thread did when. All threads share one canvas, which is painted by pixel, so that the cost of a redraw
// depends on the size of the picture and little on the number of threads.
/* global add, addButton, duration, placeName, ResizeObserver, window */
/* exported TimelineChart */

/** @typedef {[red: number, green: number, blue: number]} Colour */

/**
 * In the order of a bucket's percentages.
 * @type {[string, Colour][]}
 */
const ACTIVITIES = [
  ["serial", [140, 140, 140]],
  ["work", [43, 131, 186]],
  ["tasks", [77, 175, 124]],
  ["barrier or task wait", [244, 177, 62]],
  ["lock wait", [215, 68, 62]],
];
const ACTIVITY_COLOURS = ACTIVITIES.map(([, colour]) => colour);

/**
 * For the longest regions; the last is for all the rest.
 * @type {Colour[]}
 */
const REGION_COLOURS = [
  [106, 81, 163], [0, 150, 136], [226, 104, 32], [208, 70, 150], [120, 160, 30],
  [30, 90, 200], [150, 95, 60], [40, 185, 225], [185, 160, 0], [70, 80, 100],
];

const PLOT_HEIGHT = 512;
const TALLEST_LANE = 30;
/** Browsers refuse a much taller canvas. */
const MOST_LANES = 8192;
const STRIP_HEIGHT = 12;
/** A drag of fewer pixels than this does not zoom in that direction. */
const SHORTEST_DRAG = 6;
/** An arrow key moves the cursor by this share of the view. */
const CURSOR_STEP = 0.02;
/** A click waits this many milliseconds, as it may be the first of two. */
const DOUBLE_CLICK = 300;
const KEYS = "Keys: ← → move in time, ↑ ↓ choose a thread, + − zoom, [ ] fewer or more threads, Enter opens the region, Esc shows all.";

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function within(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** @param {Colour} colour */
function css(colour) {
  return `rgb(${colour.join(" ")})`;
}

/** @param {number} region */
function regionColour(region) {
  return REGION_COLOURS[Math.min(region, REGION_COLOURS.length - 1)];
}

/**
 * The colour of each activity inside a region: its own for work, and a pale one for waiting.
 * @param {Colour} colour
 * @returns {Colour[]}
 */
function shadesOf(colour) {
  const pale = /** @type {Colour} */ (colour.map((part) => 255 - (255 - part) / 4));
  return [ACTIVITY_COLOURS[0], colour, colour, pale, pale];
}
const REGION_SHADES = new Map(REGION_COLOURS.map((colour) => [colour, shadesOf(colour)]));

/**
 * What a thread did between two times: its share of each activity, and the region that it was in midway.
 * @param {Timeline} timeline
 * @param {number} from
 * @param {number} to
 */
function sample(timeline, from, to) {
  const [start, end] = [from, to].map((time) => (time - timeline.start_seconds) / timeline.bucket_seconds);
  const shares = ACTIVITIES.map(() => 0);
  for (let index = Math.max(Math.floor(start), 0); index < Math.min(end, timeline.buckets.length); index++) {
    const weight = (Math.min(end, index + 1) - Math.max(start, index)) / (end - start) / 100;
    timeline.buckets[index].forEach((percentage, activity) => (shares[activity] += percentage * weight));
  }
  return { shares, region: regionAt(timeline, (start + end) / 2) };
}

/**
 * @param {Timeline} timeline
 * @param {number} bucket
 */
function regionAt({ regions, buckets }, bucket) {
  let [low, high] = [0, regions.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (regions[middle][0] <= bucket) low = middle + 1;
    else high = middle;
  }
  return low > 0 && bucket < buckets.length ? regions[low - 1][1] : null;
}

/**
 * Stacks shares from the bottom of a column of pixels. A pixel that several fall in gets a blend of their colours.
 * @param {ImageData} image
 * @param {{x: number, top: number, height: number}} column
 * @param {number[]} shares
 * @param {Colour[]} colours
 */
function paintColumn(image, { x, top, height }, shares, colours) {
  for (let row = 0; row < height; row++) {
    let [red, green, blue, covered, level] = [0, 0, 0, 0, 0];
    for (let index = 0; index < shares.length; index++) {
      const overlap = Math.min(row + 1, level + shares[index] * height) - Math.max(row, level);
      level += shares[index] * height;
      if (overlap <= 0) continue;
      red += overlap * colours[index][0];
      green += overlap * colours[index][1];
      blue += overlap * colours[index][2];
      covered += overlap;
    }
    const pixel = 4 * ((top + height - 1 - row) * image.width + x);
    image.data[pixel] = red / covered;
    image.data[pixel + 1] = green / covered;
    image.data[pixel + 2] = blue / covered;
    image.data[pixel + 3] = 255 * covered;
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 * @param {(image: ImageData) => void} paint
 */
function repaint(canvas, height, paint) {
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: Math.max(canvas.clientWidth, 1), height });
  const context = canvas.getContext("2d");
  if (!context) return;
  const image = context.createImageData(canvas.width, height);
  paint(image);
  context.putImageData(image, 0, 0);
}

class TimelineChart {
  /**
   * @param {HTMLElement} parent
   * @param {Process} process
   * @param {(index: number) => void} openRegion
   */
  constructor(parent, process, openRegion) {
    this.process = process;
    this.openRegion = openRegion;
    /** What the readout is about. Its thread is an index of a timeline. */
    this.cursor = { time: process.seconds / 2, thread: 0 };
    this.whole = { from: 0, to: process.seconds, firstThread: 0, threads: Math.min(process.timelines.length, MOST_LANES) };
    this.view = this.whole;
    this.bucketSeconds = process.timelines.reduce((least, it) => Math.min(least, it.bucket_seconds), process.seconds);
    this.hasRegions = process.timelines.some((timeline) => timeline.regions.length > 0);
    this.coloursByRegion = false;
    this.pendingClick = 0;

    this.addControls(add(parent, "div", "", "controls"));
    this.readout = Object.assign(add(parent, "p", "Point at the timeline, or move to it with Tab.", "readout"), { ariaLive: "polite" });
    const chart = add(parent, "div", "", "chart");
    if (this.hasRegions) {
      add(add(chart, "div", "", "names"), "span", "region");
      this.strip = add(chart, "canvas", "", "strip");
    }
    this.names = add(chart, "div", "", "names");
    this.plot = add(chart, "div", "", "plot");
    this.lanes = add(this.plot, "canvas", "", "lanes");
    this.marker = add(this.plot, "div", "", "cursor");
    this.axis = add(chart, "div", "", "axis");
    this.activityLegend = add(parent, "div", "", "legend");
    for (const [name, colour] of ACTIVITIES) add(this.activityLegend, "span", name).style.borderColor = css(colour);
    if (this.hasRegions) this.addRegionLegend(parent);
    add(parent, "p", `Drag to zoom into times and threads, and click to open a region. ${KEYS}`, "faint keys");

    this.listenToPointer();
    this.listenToKeys();
    this.draw();
    new ResizeObserver(() => this.lanes.clientWidth !== this.lanes.width && this.draw()).observe(this.plot);
  }

  /** @param {HTMLElement} bar */
  addControls(bar) {
    addButton(bar, "Zoom in", () => this.zoom(0.5, 0.5));
    addButton(bar, "Zoom out", () => this.zoomOut(0.5));
    addButton(bar, "Earlier", () => this.pan(-0.5));
    addButton(bar, "Later", () => this.pan(0.5));
    addButton(bar, "Show all", () => this.show(this.whole));
    if (this.hasRegions) {
      const label = add(bar, "label");
      const box = Object.assign(add(label, "input", "", "by-region"), { type: "checkbox" });
      label.append(" Colour by region (pale is waiting)");
      box.addEventListener("change", () => {
        this.coloursByRegion = box.checked;
        this.activityLegend.style.display = box.checked ? "none" : "";
        this.draw();
      });
    }
  }

  /** @param {HTMLElement} parent */
  addRegionLegend(parent) {
    const legend = add(parent, "div", "", "legend regions");
    this.process.regions.slice(0, REGION_COLOURS.length - 1).forEach(({ place }, index) => {
      addButton(legend, placeName(place), () => this.openRegion(index)).style.borderColor = css(regionColour(index));
    });
    if (this.process.regions.length >= REGION_COLOURS.length) {
      add(legend, "span", "other regions").style.borderColor = css(regionColour(Infinity));
    }
  }

  listenToPointer() {
    const selection = Object.assign(add(this.plot, "div", "", "selection"), { hidden: true });
    /** @type {{x: number, y: number} | null} */
    let start = null;
    this.plot.addEventListener("pointerdown", (event) => {
      if (event.button === 0) start = this.position(event);
    });
    this.plot.addEventListener("pointermove", (event) => this.pointAt(this.position(event)));
    this.strip?.addEventListener("click", (event) => {
      this.pointAt(this.position(event));
      this.openRegionAtCursor();
    });
    document.addEventListener("pointermove", (event) => {
      if (!start) return;
      const { left, right, top, bottom } = this.dragged(start, this.position(event));
      selection.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
      selection.hidden = false;
    });
    for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
      document.addEventListener(ending, (event) => {
        if (start && ending === "pointerup") this.release(start, this.position(event));
        start = null;
        selection.hidden = true;
      });
    }
    this.plot.addEventListener("dblclick", () => {
      window.clearTimeout(this.pendingClick);
      this.show(this.whole);
    });
    this.plot.addEventListener("wheel", (event) => {
      // The plain wheel scrolls the page. Browsers report a pinch as the wheel with Ctrl.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.position(event).x);
    });
  }

  /**
   * @param {{x: number, y: number}} start
   * @param {{x: number, y: number}} end
   */
  release(start, end) {
    const box = this.dragged(start, end);
    if (box.right - box.left < 1 || box.bottom - box.top < 1) return this.zoomTo(box);
    this.pointAt(end);
    window.clearTimeout(this.pendingClick);
    this.pendingClick = window.setTimeout(this.openRegionAtCursor.bind(this, this.cursor), DOUBLE_CLICK);
  }

  listenToKeys() {
    const share = () => within((this.cursor.time - this.view.from) / (this.view.to - this.view.from), 0, 1);
    const actions = new Map([
      ["+", () => this.zoom(0.5, share())],
      ["-", () => this.zoomOut(share())],
      ["[", () => this.zoomThreads(0.5)],
      ["]", () => this.zoomThreads(2)],
      ["ArrowLeft", () => this.moveCursor(-CURSOR_STEP, 0)],
      ["ArrowRight", () => this.moveCursor(CURSOR_STEP, 0)],
      ["ArrowUp", () => this.moveCursor(0, -1)],
      ["ArrowDown", () => this.moveCursor(0, 1)],
      ["Enter", () => this.openRegionAtCursor()],
      ["Escape", () => this.show(this.whole)],
    ]);
    Object.assign(this.plot, { tabIndex: 0, role: "application", ariaLabel: `Timeline. ${KEYS}` });
    this.plot.addEventListener("focus", () => this.describe());
    this.plot.addEventListener("keydown", (event) => {
      // With Ctrl alone these keys are the browser's. Some keyboards need Ctrl and Alt for a bracket.
      const action = event.metaKey || event.ctrlKey !== event.altKey ? undefined : actions.get(event.key);
      if (!action) return;
      event.preventDefault();
      action();
      this.describe();
    });
  }

  /**
   * The view follows a cursor that leaves it.
   * @param {number} share of the view's length
   * @param {number} lanes
   */
  moveCursor(share, lanes) {
    const { from, to, firstThread, threads } = this.view;
    const time = within(this.cursor.time + share * (to - from), 0, this.whole.to);
    const thread = within(this.cursor.thread + lanes, 0, this.whole.threads - 1);
    this.cursor = { time, thread };
    const [later, lower] = [time - within(time, from, to), thread - within(thread, firstThread, firstThread + threads - 1)];
    if (later !== 0 || lower !== 0) this.show({ from: from + later, to: to + later, firstThread: firstThread + lower, threads });
  }

  /** @param {{x: number, y: number}} position */
  pointAt({ x, y }) {
    const { firstThread, threads } = this.view;
    this.cursor = { time: this.time(x), thread: firstThread + Math.min(Math.floor(y * threads), threads - 1) };
    this.describe();
  }

  /** What a thread did in the pixel at a time. */
  sampleAt({ time, thread } = this.cursor) {
    return sample(this.process.timelines[thread], time, time + (this.view.to - this.view.from) / this.lanes.width);
  }

  openRegionAtCursor(cursor = this.cursor) {
    const { region } = this.sampleAt(cursor);
    if (region !== null) this.openRegion(region);
  }

  /**
   * Where the pointer is, as shares of the plot's width and height.
   * @param {MouseEvent} event
   */
  position(event) {
    const box = this.lanes.getBoundingClientRect();
    return { x: within((event.clientX - box.left) / box.width, 0, 1), y: within((event.clientY - box.top) / box.height, 0, 1) };
  }

  /**
   * @param {{x: number, y: number}} start
   * @param {{x: number, y: number}} end
   */
  dragged(start, end) {
    /** @type {(one: number, other: number, least: number) => number[]} */
    const range = (one, other, least) => (Math.abs(one - other) < least ? [0, 1] : [one, other].sort((a, b) => a - b));
    const [left, right] = range(start.x, end.x, SHORTEST_DRAG / this.lanes.width);
    // A drag along one lane keeps all threads in view.
    const [top, bottom] = range(start.y, end.y, Math.max(SHORTEST_DRAG, this.laneHeight()) / this.lanes.height);
    return { left, right, top, bottom };
  }

  /** @param {{left: number, right: number, top: number, bottom: number}} box */
  zoomTo({ left, right, top, bottom }) {
    const { firstThread, threads } = this.view;
    const [skipped, end] = [Math.floor(top * threads), Math.ceil(bottom * threads)];
    this.show({ from: this.time(left), to: this.time(right), firstThread: firstThread + skipped, threads: end - skipped });
  }

  /**
   * @param {number} factor
   * @param {number} fixed the share of the width at which the time stays the same
   */
  zoom(factor, fixed) {
    this.show({ ...this.view, from: this.time(fixed * (1 - factor)), to: this.time(fixed + (1 - fixed) * factor) });
  }

  /**
   * Keeps the cursor's thread in view.
   * @param {number} factor
   */
  zoomThreads(factor) {
    const threads = within(Math.ceil(this.view.threads * factor), 1, this.whole.threads);
    const middle = within(this.cursor.thread, this.view.firstThread, this.view.firstThread + this.view.threads - 1);
    this.show({ ...this.view, threads, firstThread: within(middle - (threads >> 1), 0, this.whole.threads - threads) });
  }

  /**
   * In time and in threads. Once the whole run is in view, all threads are too.
   * @param {number} fixed as for `zoom`
   */
  zoomOut(fixed) {
    this.zoom(2, fixed);
    this.zoomThreads(this.view.to - this.view.from >= this.whole.to ? Infinity : 2);
  }

  /** @param {number} share */
  pan(share) {
    this.show({ ...this.view, from: this.time(share), to: this.time(1 + share) });
  }

  /**
   * Keeps the view inside the run, and no narrower than a few buckets, below which there is nothing to see.
   * @param {TimelineChart["whole"]} view
   */
  show(view) {
    const length = Math.min(Math.max(view.to - view.from, 4 * this.bucketSeconds), this.whole.to);
    const from = Math.min(Math.max((view.from + view.to - length) / 2, 0), this.whole.to - length);
    this.view = { ...view, from, to: from + length };
    this.draw();
  }

  /** @param {number} share */
  time(share) {
    return this.view.from + share * (this.view.to - this.view.from);
  }

  laneHeight() {
    return Math.min(Math.max(Math.floor(PLOT_HEIGHT / this.view.threads), 1), TALLEST_LANE);
  }

  /**
   * OpenMP's number for a timeline's thread. Earlier formats have only the order in which threads began.
   * @param {number} index
   */
  threadNumber(index) {
    return this.process.timelines[index].thread ?? index;
  }

  describe() {
    const [{ time, thread }, { from, to, firstThread }, height] = [this.cursor, this.view, this.laneHeight()];
    const { shares, region } = this.sampleAt();
    const [left, top] = [within((time - from) / (to - from), 0, 1), within(thread - firstThread, 0, this.view.threads - 1) * height];
    Object.assign(this.marker.style, { left: `${100 * left}%`, top: `${top}px`, height: `${height}px` });
    const parts = shares.flatMap((share, index) => (share >= 0.005 ? [`${Math.round(100 * share)}% ${ACTIVITIES[index][0]}`] : []));
    const place = region === null ? undefined : this.process.regions[region]?.place;
    const when = duration(time, this.bucketSeconds * 10);
    this.readout.textContent = `Thread ${this.threadNumber(thread)} at ${when}: ${parts.join(", ") || "idle"}${place ? `, in ${placeName(place)}` : ""}`;
  }

  draw() {
    const [{ from, to, firstThread, threads }, height] = [this.view, this.laneHeight()];
    const shown = this.process.timelines.slice(firstThread, firstThread + threads);
    repaint(this.lanes, height * threads, (image) => {
      const gap = Math.min(Math.floor(height / 6), 2);
      shown.forEach((timeline, lane) => this.paintLane(image, timeline, lane * height, height - gap));
    });
    if (this.strip) repaint(this.strip, STRIP_HEIGHT, (image) => this.paintStrip(image, shown[0]));

    this.names.replaceChildren();
    for (let lane = 0; lane < threads; lane += 2 ** Math.max(Math.ceil(Math.log2(18 / height)), 0)) {
      add(this.names, "span", `thread ${this.threadNumber(firstThread + lane)}`).style.top = `${lane * height + Math.max(height / 2 - 8, 0)}px`;
    }
    this.axis.replaceChildren();
    for (const share of [0, 0.25, 0.5, 0.75, 1]) add(this.axis, "span", duration(this.time(share), (to - from) / 8));
  }

  /**
   * @param {ImageData} image
   * @param {Timeline} timeline
   * @param {number} top
   * @param {number} height
   */
  paintLane(image, timeline, top, height) {
    for (let x = 0; x < image.width; x++) {
      const { shares, region } = sample(timeline, this.time(x / image.width), this.time((x + 1) / image.width));
      const shades = this.coloursByRegion ? REGION_SHADES.get(regionColour(region ?? Infinity)) : undefined;
      paintColumn(image, { x, top, height }, shares, shades ?? ACTIVITY_COLOURS);
    }
  }

  /**
   * The regions of the first thread in view.
   * @param {ImageData} image
   * @param {Timeline} timeline
   */
  paintStrip(image, timeline) {
    for (let x = 0; x < image.width; x++) {
      const { region } = sample(timeline, this.time(x / image.width), this.time((x + 1) / image.width));
      if (region !== null) paintColumn(image, { x, top: 0, height: image.height }, [1], [regionColour(region)]);
    }
  }
}
