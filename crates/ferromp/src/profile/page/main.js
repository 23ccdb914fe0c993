// Lays out the page.
/* global add, addCallTree, addSource, data, duration, percent, TimelineChart */

/**
 * @param {HTMLElement} parent
 * @param {Finding[]} findings
 */
function addFindings(parent, findings) {
  const list = add(parent, "ol", "", "findings");
  for (const { place, what, advice, cost, saving_seconds: saving } of findings) {
    const item = add(list, "li", what);
    const worth =
      saving === null
        ? `It costs ${percent(cost)} of the threads' time.`
        : `That would save about ${duration(saving)}, ${percent(cost)} of the run.`;
    add(item, "div", `${advice} ${worth}`, "faint");
    addSource(item, place);
  }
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

/**
 * @param {HTMLElement} parent
 * @param {Process} process
 * @param {Table[]} tables
 */
function addDetails(parent, process, tables) {
  add(parent, "h2", process.findings.length > 0 ? "Findings" : "No findings");
  addFindings(parent, process.findings);
  if (process.timelines.length > 0) {
    add(parent, "h2", "Timeline");
    new TimelineChart(parent, process);
  }
  if (process.calls.length > 0) {
    add(parent, "h2", "Calls");
    addCallTree(parent, process);
  }
  for (const table of tables) addTable(parent, table);
}

/**
 * A process is drawn when it is first opened, as a job may have hundreds.
 * @param {Process} process
 * @param {Tables} tables
 * @param {boolean} isOpen
 */
function addProcess(process, { summary, tables }, isOpen) {
  const section = Object.assign(add(document.body, "details", "", "process"), { open: isOpen });
  const [title, ...notes] = summary.split("\n");
  add(section, "summary", title);
  for (const note of notes) add(section, "p", note, "faint");
  const details = add(section, "div");
  const fill = () => section.open && !details.hasChildNodes() && addDetails(details, process, tables);
  section.addEventListener("toggle", fill);
  fill();
}

function main() {
  const { command, processes, findings } = data.profile;
  add(document.body, "h1", `Profile of ${command.join(" ")}`);
  if (processes.length === 0) add(document.body, "p", "Nothing was measured: the program did not use OpenMP.");
  if (findings.length > 0) {
    add(document.body, "h2", "Findings between ranks");
    addFindings(document.body, findings);
  }
  const firstWithFindings = processes.find((process) => process.findings.length > 0) ?? processes[0];
  processes.forEach((process, index) => addProcess(process, data.tables[index], process === firstWithFindings));
}

main();
