// Draws the selected agents' curves with BokehJS, and lists their values and paired differences.
// All values come from the global SUITE, which explorer.py builds. Agent labels are untrusted, so
// they are inserted only as text nodes. setQueryParameter is defined in sort.js.

const form = document.getElementById("explorer");
const chart = document.getElementById("chart");
const agentCheckboxes = [...form.querySelectorAll("input[name=agent]")];
const { task: taskSelect, against: baselineSelect, step: stepSlider, stepOutput } = form.elements;
const DASH_PATTERNS = { oracle: [9, 5], prompt: [3, 3] };
let displayedPlot = Promise.resolve(); // resolves to the Bokeh view that the next plot replaces

const getView = () => SUITE.views[taskSelect.value];
const getThemeColor = (property) => getComputedStyle(chart).getPropertyValue(property).trim();

/** Return the checked agents with their index and curve, by descending final score. */
function getSelectedAgents() {
  const labels = agentCheckboxes.filter(({ checked }) => checked).map(({ value }) => value);
  return SUITE.agents
    .map((agent, index) => ({ ...agent, index, curve: getView().curves[index] }))
    .filter((agent) => labels.includes(agent.label))
    .sort((left, right) => right.curve.y.at(-1) - left.curve.y.at(-1));
}

/** Create a plot with themed axes and no curves. */
function createPlot() {
  const plot = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    tools: [],
    toolbar_location: null,
    min_border_top: 14,
    x_axis_label: getView().xTitle,
    y_axis_label: getView().yTitle,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
  });
  const [textColor, borderColor] = [getThemeColor("--text"), getThemeColor("--border")];
  for (const axis of [...plot.below, ...plot.left]) {
    axis.axis_label_text_color = axis.major_label_text_color = textColor;
    axis.axis_line_color = axis.major_tick_line_color = borderColor;
    axis.axis_label_text_font_style = "normal";
    axis.minor_tick_line_color = null;
  }
  plot.below[0].ticker.min_interval = 1;
  for (const grid of plot.center) grid.grid_line_color = borderColor;
  return plot;
}

/** Draw an agent's error band, line and markers, and return the marker renderer. */
function drawCurve(plot, agent) {
  const color = agent.color === "currentColor" ? getThemeColor("--text") : agent.color;
  const source = new Bokeh.ColumnDataSource({ data: agent.curve });
  const [x, y, y1, y2] = ["x", "y", "lower", "upper"].map((field) => ({ field }));
  const line_dash = DASH_PATTERNS[agent.access] ?? "solid";
  plot.varea({ x, y1, y2, source, fill_color: color, fill_alpha: 0.13 });
  plot.line({ x, y, source, line_color: color, line_width: 2.2, line_dash });
  const stopIndex = getView().allowsStopping ? agent.curve.x.length - 1 : -1;
  const size = agent.curve.x.map((_, index) => (index === stopIndex ? 12 : 4));
  return plot.scatter({ x, y, size, source, fill_color: color, line_color: null });
}

/**
 * Add tooltips. If all curves share their x values, one tooltip lists every agent's score at the
 * nearest x. With early stopping the x values differ, so each marker has its own tooltip.
 */
function addHoverTools(plot, agents, markerRenderers) {
  const { allowsStopping, xTitle } = getView();
  if (allowsStopping) {
    for (const [index, agent] of agents.entries()) {
      const tooltips = [[agent.label, "@y{0.000}"], [xTitle, "@x{0.00}"]];
      plot.add_tools(new Bokeh.HoverTool({ renderers: [markerRenderers[index]], tooltips }));
    }
    return;
  }
  const scores = Object.fromEntries(agents.map((agent, index) => [`y${index}`, agent.curve.y]));
  const source = new Bokeh.ColumnDataSource({ data: { x: agents[0].curve.x, ...scores } });
  const hiddenLine = plot.line({ x: { field: "x" }, y: { field: "y0" }, source, line_alpha: 0 });
  const tooltips = agents.map((agent, index) => [agent.label, `@y${index}{0.000}`]);
  tooltips.unshift([xTitle, "@x"]);
  const options = { renderers: [hiddenLine], tooltips, mode: "vline", line_policy: "nearest" };
  plot.add_tools(new Bokeh.HoverTool(options));
}

/** Replace the displayed plot with one of the current selection. */
function drawChart() {
  const { referenceScore, fullEpisodeX } = getView();
  const [plot, agents] = [createPlot(), getSelectedAgents()];
  const markerRenderers = agents.map((agent) => drawCurve(plot, agent));
  if (agents.length) addHoverTools(plot, agents, markerRenderers);
  if (referenceScore !== null) {
    const [x, y] = [[fullEpisodeX[0], fullEpisodeX.at(-1)], [referenceScore, referenceScore]];
    plot.line({ x, y, line_color: getThemeColor("--muted-text"), line_width: 1 });
  }
  displayedPlot = displayedPlot.then(async (previousPlot) => {
    previousPlot?.remove();
    return Bokeh.Plotting.show(plot, chart);
  });
}

/** Append a row to a table section. `scope` is "col" for a header row, or "row" for a data row. */
function appendRow(section, texts, scope) {
  const row = section.insertRow();
  for (const [index, text] of texts.entries()) {
    const isHeader = scope === "col" || index === 0;
    const cell = row.appendChild(document.createElement(isHeader ? "th" : "td"));
    const [value, interval] = isHeader ? [text] : text.split(" [");
    cell.append(value);
    if (isHeader) cell.scope = scope;
    if (interval) cell.appendChild(document.createElement("small")).append(` [${interval}`);
  }
  return row;
}

/** List each selected agent's values at the slider's step, and its difference from the baseline. */
function updateValueTable() {
  const { tHead, tBodies } = document.getElementById("chart-values");
  const { steps, allowsStopping, differences, xTitle, yTitle } = getView();
  const baselineIndex = SUITE.agents.findIndex((agent) => agent.label === baselineSelect.value);
  const stepIndex = stepSlider.value;
  stepOutput.value = stepSlider.ariaValueText = steps[stepIndex];
  tHead.replaceChildren();
  tBodies[0].replaceChildren();
  const headings = ["agent", `${yTitle} at ${form.dataset.stepName} ${steps[stepIndex]}`];
  if (allowsStopping) headings.push(xTitle);
  headings.push(`overall difference from ${baselineSelect.value}`, "verdict");
  appendRow(tHead, headings, "col");
  for (const agent of getSelectedAgents()) {
    const texts = [agent.label, agent.curve.y[stepIndex].toFixed(3)];
    if (allowsStopping) texts.push(agent.curve.x[stepIndex].toFixed(2));
    texts.push(...(differences[agent.index][baselineIndex] ?? ["", ""]));
    const row = appendRow(tBodies[0], texts, "row");
    const checkboxLabel = agentCheckboxes.find(({ value }) => value === agent.label).parentNode;
    row.cells[0].prepend(checkboxLabel.querySelector(".swatch").cloneNode());
    const badge = checkboxLabel.querySelector(".badge");
    if (badge) row.cells[0].append(" ", badge.cloneNode(true));
  }
}

/** Update the caption, the download links, the value table and the chart from the form. */
function renderSelection() {
  const { caption, referenceScore, referenceTitle } = getView();
  const referenceNote =
    referenceScore === null
      ? ""
      : `The thin level line (${referenceTitle}) is the score with everything labelled or seen. `;
  document.getElementById("chart-caption").textContent = referenceNote + caption;
  for (const link of form.querySelectorAll("a[download]")) {
    const extension = link.href.split(".").at(-1);
    link.href = `tables/${form.dataset.suite}-pairs-${taskSelect.value}.${extension}`;
  }
  updateValueTable();
  drawChart();
}

/** Set the form's controls from the query string. Unknown values are ignored. */
function restoreSelection() {
  const parameters = new URL(location).searchParams;
  for (const select of [taskSelect, baselineSelect]) {
    const value = parameters.get(select.name);
    if ([...select.options].some((option) => option.value === value)) select.value = value;
  }
  if (parameters.has("task")) {
    const labels = parameters.getAll("agent");
    for (const checkbox of agentCheckboxes) checkbox.checked = labels.includes(checkbox.value);
  }
}

restoreSelection();
stepSlider.max = getView().steps.length - 1;
stepSlider.value = stepSlider.max;
stepSlider.addEventListener("input", updateValueTable);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", (event) => {
  if (event.target === stepSlider) return;
  for (const name of ["task", "against", "agent"]) {
    setQueryParameter(name, new FormData(form).getAll(name));
  }
  renderSelection();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawChart);
renderSelection();
