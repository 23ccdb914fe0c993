// The call tree. A node's rows are made when it is first opened, so a large tree costs only what is looked at.
/* global add, addButton, addSource, duration, hasSource, percent, placeName */
/* exported addCallTree, buildTree */

/** @typedef {{call: Call, callees: Map<string, CallNode>}} CallNode */

/** A call starts open if it takes this share of the run. */
const OPEN_SHARE = 0.15;
/** Deeper rows are not indented further. */
const DEEPEST_INDENT = 40;
/** How many functions are shown below a region. */
const HOTTEST_FUNCTIONS = 3;

/**
 * The roots of the tree of the calls that `isKept`. The callees of any other move up, and merge with their like.
 * @param {Call[]} calls
 * @param {(call: Call) => boolean} isKept
 */
function buildTree(calls, isKept) {
  /** @type {Map<string, CallNode>} */
  const roots = new Map();
  /** @type {Map<string, CallNode>[]} */
  const calleesOf = [];
  for (const call of calls) {
    const siblings = calleesOf[call.caller ?? -1] ?? roots;
    if (!isKept(call)) {
      calleesOf.push(siblings);
      continue;
    }
    const key = JSON.stringify(call.place);
    const node = siblings.get(key) ?? { call: { ...call, seconds: 0, parallel_seconds: 0 }, callees: new Map() };
    node.call.seconds += call.seconds;
    node.call.parallel_seconds += call.parallel_seconds;
    siblings.set(key, node);
    calleesOf.push(node.callees);
  }
  return roots;
}

/**
 * @param {HTMLElement} parent
 * @param {Map<string, CallNode>} nodes
 * @param {number} depth
 * @param {number} total the length of the run
 */
function addCalls(parent, nodes, depth, total) {
  for (const { call, callees } of [...nodes.values()].sort((one, other) => other.call.seconds - one.call.seconds)) {
    const row = add(parent, "div", "", "call");
    const [source, below] = [add(parent, "div"), Object.assign(add(parent, "div"), { hidden: true })];
    addFigures(row, call, total);
    const name = add(row, "span", "", call.is_users ? "name" : "name faint");
    name.style.setProperty("--depth", String(Math.min(depth, DEEPEST_INDENT)));

    if (callees.size === 0) {
      add(name, "span", "", "toggle");
    } else {
      const toggle = addButton(name, "▸", () => open(below.hidden), "toggle");
      /** @param {boolean} isOpen */
      const open = (isOpen) => {
        if (isOpen && !below.hasChildNodes()) addCalls(below, callees, depth + 1, total);
        below.hidden = !isOpen;
        Object.assign(toggle, { textContent: isOpen ? "▾" : "▸", ariaExpanded: String(isOpen) });
      };
      open(call.seconds >= OPEN_SHARE * total && depth < DEEPEST_INDENT);
    }

    const toggleSource = () => (source.hasChildNodes() ? source.replaceChildren() : addSource(source, call.place));
    if (hasSource(call.place)) addButton(name, placeName(call.place), toggleSource, "has-source");
    else add(name, "span", placeName(call.place));
  }
}

/**
 * @param {HTMLElement} row
 * @param {Call} call
 * @param {number} total
 */
function addFigures(row, { seconds, parallel_seconds }, total) {
  add(row, "span", duration(seconds), "figure");
  add(row, "span", percent(seconds / total), "figure");
  const bar = add(row, "span", "", "bar");
  bar.title = `${duration(parallel_seconds)} in parallel regions`;
  for (const [colour, part] of Object.entries({ work: parallel_seconds, serial: seconds - parallel_seconds })) {
    Object.assign(add(bar, "span").style, { width: `${(100 * part) / total}%`, background: `var(--${colour})` });
  }
}

/**
 * The calls, and below each that is a region the hottest functions of that, with its share of their time.
 * @param {Process} process
 */
function withInsides({ calls, regions }) {
  const byPlace = new Map(regions.map((region) => [JSON.stringify(region.place), region]));
  const callers = new Set(calls.map((call) => call.caller));
  const below = calls.flatMap((call, caller) => {
    const region = callers.has(caller) ? undefined : byPlace.get(JSON.stringify(call.place));
    return (region?.functions ?? []).slice(0, HOTTEST_FUNCTIONS).map(({ name, seconds: own }) => {
      const seconds = (call.parallel_seconds * own) / (region?.work_seconds || Infinity);
      const place = { file: null, line: null, function: name, offset: null };
      return { caller, place, is_users: false, is_inside: true, seconds, parallel_seconds: seconds };
    });
  });
  return [...calls, ...below.filter((call) => call.seconds > 0)];
}

/**
 * @param {HTMLElement} parent
 * @param {Process} process
 */
function addCallTree(parent, process) {
  const [{ regions, seconds }, calls] = [process, withInsides(process)];
  const controls = add(parent, "div", "", "controls");
  const label = add(controls, "label");
  const box = Object.assign(add(label, "input", "", "libraries"), { type: "checkbox" });
  label.append(" Show calls inside libraries");
  add(controls, "span", "Blue is time in parallel regions, and grey is serial.", "faint");
  const tree = add(parent, "div", "", "tree");

  const regionKeys = new Set(regions.map(({ place }) => JSON.stringify(place)));
  const isKept = (/** @type {Call} */ call) =>
    box.checked || call.is_users || call.is_inside || regionKeys.has(JSON.stringify(call.place));
  const show = () => {
    tree.replaceChildren();
    addCalls(tree, buildTree(calls, isKept), 0, seconds);
  };
  box.checked = !calls.some((call) => call.is_users);
  box.addEventListener("change", show);
  show();
}
