// Lays out the page.
/* global add, addCallTree, addRegions, addSource, addTable, data, duration, percent, TimelineChart */

/**
 * @param {HTMLElement} parent
 * @param {Finding[]} findings
 */
function addFindings(parent, findings) {
  const list = add(parent, "ol", "", "findings");
  for (const { fault, place, what, advice, cost, saving_seconds: saving } of findings) {
    const item = add(list, "li", what);
    const worth =
      saving === null
        ? `It costs ${percent(cost)} of the threads' time.`
        : `That ${["contended_atomic", "false_sharing"].includes(fault) ? "could save up to" : "would save about"} ${duration(saving)}, ${percent(cost)} of the run.`;
    add(item, "div", `${advice} ${worth}`, "faint");
    // Earlier formats give a lack of processors the place of the longest region.
    if (fault !== "too_few_cores") addSource(item, place);
  }
}

/**
 * @param {HTMLElement} parent
 * @param {Process} process
 * @param {Tables} tables
 */
function addDetails(parent, process, { tables, insides }) {
  add(parent, "h2", process.findings.length > 0 ? "Findings" : "No findings");
  addFindings(parent, process.findings);
  const [timeline, regions] = [add(parent, "div"), add(parent, "div")];
  if (process.regions.length > 0) add(regions, "h2", "Inside the regions");
  const openRegion = addRegions(regions, process, insides);
  if (process.timelines.length > 0) {
    add(timeline, "h2", "Timeline");
    new TimelineChart(timeline, process, openRegion);
  }
  if (process.calls.length > 0) {
    add(parent, "h2", "Calls");
    addCallTree(parent, process);
  }
  for (const table of tables) addTable(parent, table);
}

/**
 * A process is drawn when it is first opened, as a job may have hundreds.
 * @param {HTMLElement} parent
 * @param {number} index
 * @param {boolean} isOpen
 */
function addProcess(parent, index, isOpen) {
  const [process, tables] = [data.profile.processes[index], data.tables[index]];
  const section = Object.assign(add(parent, "details", "", "process"), { open: isOpen });
  const [title, ...notes] = tables.summary.split("\n");
  add(section, "summary", title);
  for (const note of notes) add(section, "p", note, "faint");
  const details = add(section, "div");
  const fill = () => section.open && !details.hasChildNodes() && addDetails(details, process, tables);
  section.addEventListener("toggle", fill);
  fill();
}

/** @param {Job} job */
function addJob({ summary, tables, findings, shown, idle }) {
  const section = add(document.body, "section", "", "job");
  for (const line of summary.split("\n")) add(section, "p", line);
  for (const table of tables) addTable(section, table);
  add(section, "h2", findings.length > 0 ? "Findings of the job" : "No findings");
  addFindings(section, findings);
  for (const index of data.profile.processes.keys()) {
    if (!idle.includes(index)) addProcess(document.body, index, index === shown[0]);
  }
  if (idle.length === 0) return;
  const folded = add(document.body, "details", "", "idle");
  add(folded, "summary", `Processes that did next to nothing: ${idle.length}`);
  for (const index of idle) addProcess(folded, index, false);
}

function main() {
  const { command, processes } = data.profile;
  add(document.body, "h1", `Profile of ${command.join(" ")}`);
  if (data.comparison !== null) {
    add(document.body, "h2", "Before and after");
    add(document.body, "pre", data.comparison.replace(/^\n+/, ""), "comparison");
  }
  if (data.job !== null) addJob(data.job);
  else if (processes.length > 0) addProcess(document.body, 0, true);
  else add(document.body, "p", "Nothing was measured: the program did not use OpenMP.");
}

main();
