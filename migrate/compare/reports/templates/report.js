"use strict";
// Text from a suite, a model or a tool is untrusted, so it is inserted only as text nodes.
const json = document.getElementById("data").textContent;
const data = JSON.parse(json);
let exactData;
const rows = [...document.querySelectorAll(".case")];
const search = document.getElementById("search");
const buttons = [...document.querySelectorAll("#filters button")];
const MODES = ["Legacy", "Native"];
const searchTexts = [];
const activeButtons = new Set();

// A control character is invisible, and a bidirectional one reorders the text after it.
function escapeControls(child) {
  if (typeof child !== "string") return child;
  return child.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    character => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// Text in `pre` is not escaped, because the raw view must be exact.
function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  const content = children.flat(Infinity).filter(child => child || child === 0);
  node.className = className;
  node.append(...(tag === "pre" ? content : content.map(escapeControls)));
  return node;
}

function renderMark(text, differs) {
  return createElement(differs ? "mark" : "span", "", text);
}

function renderCall([name, differs, values, output, isError, isIgnored]) {
  const argumentNodes = values.map(([key, value, isDifferent], index) => [index ? ", " : "", renderMark(`${key}=${value}`, isDifferent)]);
  return [
    createElement("p", "call", createElement("b", "", renderMark(name, differs)), "(", argumentNodes, ")", isIgnored && createElement("i", "muted", " ignored")),
    output !== null && createElement("p", isError ? "output invalid" : "output", `${isError ? "error:" : "→"} ${output}`),
  ];
}

function renderCell([text, calls, problems], label) {
  const parts = [
    text && createElement("p", "reply", text),
    calls.map(renderCall),
    problems.map(problem => createElement("p", "output invalid", problem)),
  ];
  const isEmpty = !text && !calls.length && !problems.length;
  return createElement("div", isEmpty ? "cell empty" : "cell", createElement("p", "mode-label", label), isEmpty ? createElement("p", "muted", "(nothing at this step)") : parts);
}

function formatRunName({ number, isRetest }) {
  return `${isRetest ? "Fresh run" : "Repeat"} ${number}`;
}

function formatRunHeading(run, modeIndex) {
  return `${MODES[modeIndex]}, ${formatRunName(run).toLowerCase()}: ${run.result}`;
}

function getPairRuns({ modes, pairs }, pairIndex) {
  return pairs[pairIndex][0].map((runIndex, modeIndex) => modes[modeIndex].runs[runIndex]);
}

function renderInputs(inputs) {
  if (inputs[0] === inputs[1]) return inputs[0] && createElement("p", "user", inputs[0]);
  return createElement("div", "columns inputs", inputs.map((text, modeIndex) =>
    createElement("div", "", createElement("p", "mode-label", `${MODES[modeIndex]} input`), createElement("p", "user", text))));
}

function renderPair(testCase, pairIndex) {
  const labels = getPairRuns(testCase, pairIndex).map(formatRunHeading);
  return createElement("div", "pair",
    createElement("div", "columns heads", labels.map(label => createElement("h3", "", label))),
    data.parts[testCase.pairs[pairIndex][1]].map(([inputs, cells, diverges]) => [
      renderInputs(inputs),
      diverges && createElement("p", "divergence", "First divergence"),
      createElement("div", diverges ? "columns step diverges" : "columns step", cells.map((cell, modeIndex) => renderCell(cell, labels[modeIndex]))),
    ]));
}

function renderRuns({ runs }, modeIndex) {
  const renderList = items => createElement("ul", "runs", items.map(run =>
    createElement("li", "", `${formatRunName(run)}: `, createElement("b", run.result, run.result), run.reasons.length > 0 && `, ${run.reasons.join("; ")}`)));
  const retests = runs.filter(run => run.isRetest);
  const passedCount = retests.filter(run => run.result === "passed").length;
  return createElement("div", "",
    createElement("h3", "", `${MODES[modeIndex]} runs`),
    renderList(runs.filter(run => !run.isRetest)),
    retests.length > 0 && createElement("details", "muted",
      createElement("summary", "", `Fresh runs: ${passedCount} of ${retests.length} passed`), renderList(retests)));
}

// Render plain text blocks verbatim, and other blocks as JSON.
function renderContent(label, content) {
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const isPlain = block => block.type === "text" && Object.keys(block).length === 2;
  return [
    createElement("p", "muted", label),
    blocks.map(block => createElement("pre", "", isPlain(block) ? block.text : JSON.stringify(block, null, 1))),
  ];
}

function renderJson(className, value) {
  return createElement("pre", className, JSON.stringify(value, null, 1));
}

// Return the body of each request of `run`. An exchange has only its changes to the previous one.
function buildRequestBodies(packedRequest, run, parts) {
  let messages = packedRequest.messages.map(index => parts[index]);
  return run.exchanges.map(([keptCount, added, { removed = [], updated }]) => {
    messages = [...messages.slice(0, keptCount), ...added];
    const body = { ...packedRequest, messages, ...updated };
    for (const key of ["system", "tools"]) if (key in body) body[key] = parts[body[key]];
    for (const key of removed) delete body[key];
    return body;
  });
}

function renderRequest(body, index, keptCount) {
  const { system, messages, ...settings } = body;
  const complete = createElement("details", "body", createElement("summary", "muted", "The complete request body, as JSON"));
  renderOnOpen(complete, () => [renderJson("request", body)]);
  return [
    createElement("h4", "", `Request ${index + 1}`),
    complete,
    index === 0
      ? [createElement("p", "muted", "settings"), renderJson("", settings), system && renderContent("system", system)]
      : createElement("p", "muted", `The first ${keptCount} of its ${messages.length} messages are as above.`),
    messages.slice(index === 0 ? 0 : keptCount).map(message => renderContent(message.role, message.content)),
  ];
}

function renderResponse(response, index) {
  const complete = createElement("details", "body", createElement("summary", "muted", "The complete response body, as JSON"));
  renderOnOpen(complete, () => [renderJson("response", response)]);
  const isMessage = Array.isArray(response?.content);
  return [
    createElement("h4", "", `Response ${index + 1}`),
    isMessage && [complete, renderContent(`assistant (stop reason: ${response.stop_reason})`, response.content)],
    !isMessage && (response === null ? createElement("p", "muted", "No response body was stored.") : renderJson("response", response)),
  ];
}

// Append the result of `build` to `details` when it first opens, and return the listener.
function renderOnOpen(details, build) {
  const render = () => {
    if (details.open && details.children.length === 1) details.append(...build().filter(Boolean));
  };
  details.addEventListener("toggle", render);
  return render;
}

// JSON.parse turns 1.0 into 1 and rounds large integers. A reviver is slow, so it runs on demand.
function parseExactNumbers() {
  if (!JSON.rawJSON || !/\d{16}|\d\.0[,\]}]/.test(json)) return data;
  return JSON.parse(json, (key, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value);
}

function renderRawColumns(index, pairIndex) {
  exactData ??= parseExactNumbers();
  const testCase = exactData.cases[index];
  return createElement("div", "columns", getPairRuns(testCase, pairIndex).map((run, modeIndex) => createElement("div", "",
    createElement("h3", "", formatRunHeading(run, modeIndex)),
    buildRequestBodies(testCase.modes[modeIndex].request, run, exactData.parts).map((body, requestIndex) => {
      const [keptCount, , , response] = run.exchanges[requestIndex];
      return [renderRequest(body, requestIndex, keptCount), renderResponse(response, requestIndex)];
    }),
    run.reasons.map(reason => createElement("p", "output invalid", reason)))));
}

function renderRawView(index, pairIndex, isOpen) {
  const raw = createElement("details", "raw", createElement("summary", "", "Raw requests and replies of this pair"));
  const render = renderOnOpen(raw, () => [renderRawColumns(index, pairIndex)]);
  raw.open = isOpen;
  render();
  return raw;
}

function createPairSelect(testCase) {
  const pairIndexes = [...testCase.pairs.keys()].sort((a, b) => testCase.pairs[a][0][1] - testCase.pairs[b][0][1]);
  return createElement("select", "", pairIndexes.map(pairIndex => {
    const [legacy, native] = getPairRuns(testCase, pairIndex);
    const name = formatRunName(legacy) + (legacy.number === native.number ? "" : ` and ${native.number}`);
    return new Option(`${name}: ${legacy.result} → ${native.result}`, pairIndex, pairIndex === 0, pairIndex === 0);
  }));
}

function renderCase(index) {
  const testCase = data.cases[index];
  const { expected, pairs, modes } = testCase;
  const expectation = expected.length > 0 && createElement("p", "muted", "Expected: ", createElement("code", "", expected.join("; or ")));
  const runs = createElement("div", "columns", modes.map(renderRuns));
  if (pairs.length === 0) return [expectation, runs];
  const select = createPairSelect(testCase);
  let pair = renderPair(testCase, 0);
  let raw = renderRawView(index, 0, false);
  select.addEventListener("change", () => {
    const pairIndex = Number(select.value);
    pair.replaceWith(pair = renderPair(testCase, pairIndex));
    raw.replaceWith(raw = renderRawView(index, pairIndex, raw.open));
  });
  return [expectation, pairs.length > 1 && createElement("label", "muted", "Pair shown: ", select), pair, runs, raw];
}

function joinStrings(value) {
  if (value && typeof value === "object") return Object.values(value).map(joinStrings).join("\n");
  return typeof value === "string" ? value : "";
}

function buildSearchText(index) {
  const { expected, pairs, modes } = data.cases[index];
  const steps = [...new Set(pairs.map(([, partIndex]) => partIndex))].map(partIndex => data.parts[partIndex]);
  const reasons = modes.flatMap(mode => mode.runs).map(run => run.reasons);
  return joinStrings([expected, steps, reasons]).toLowerCase();
}

const names = rows.map(row => row.querySelector(".name").textContent.toLowerCase());
const tags = rows.map(row => new Set(row.dataset.tags.split(" ")));

// Return 0 if the row's name is `query`, 1 if the name contains it, and 2 otherwise.
function rankMatch(index, query) {
  return names[index] === query ? 0 : names[index].includes(query) ? 1 : 2;
}

// Keep the rows that have any active filter of each group, except `skippedGroup`.
function filterIndexes(indexes, skippedGroup) {
  const groups = Map.groupBy(activeButtons, button => button.dataset.group);
  groups.delete(skippedGroup);
  const alternatives = [...groups.values()];
  return indexes.filter(index => alternatives.every(group => group.some(button => tags[index].has(button.dataset.filter))));
}

function sortRows(query) {
  const main = document.querySelector("main");
  const current = [...main.children];
  const sorted = [...rows.keys()].sort((a, b) => rankMatch(a, query) - rankMatch(b, query)).map(index => rows[index]);
  if (sorted.some((row, position) => row !== current[position])) sorted.forEach(row => main.append(row));
}

function applyFilters() {
  const query = search.value.trim().toLowerCase();
  const matches = [...rows.keys()].filter(index =>
    names[index].includes(query) || (searchTexts[index] ??= buildSearchText(index)).includes(query));
  const visible = new Set(filterIndexes(matches));
  rows.forEach((row, index) => {
    if (row.hidden === visible.has(index)) row.hidden = !visible.has(index);
  });
  sortRows(query);
  const candidates = { result: filterIndexes(matches, "result"), cause: filterIndexes(matches, "cause") };
  for (const button of buttons) {
    const { group, filter } = button.dataset;
    button.setAttribute("aria-pressed", group ? activeButtons.has(button) : activeButtons.size === 0);
    button.lastChild.textContent = group ? candidates[group].filter(index => tags[index].has(filter)).length : matches.length;
  }
  document.getElementById("count").textContent = `Showing ${visible.size} of ${rows.length}. Scores are legacy → native.`;
}

const renderers = rows.map((row, index) => renderOnOpen(row, () => renderCase(index)));

function getRowHash(row) {
  return `#${encodeURIComponent(row.id)}`;
}

function openLinkedRow() {
  const index = rows.findIndex(row => getRowHash(row) === location.hash);
  if (index < 0) return;
  if (rows[index].hidden) {
    search.value = "";
    activeButtons.clear();
    applyFilters();
  }
  rows[index].open = true;
  renderers[index]();
  rows[index].scrollIntoView();
}

// Keep the address on the row that is about to open. All rows share one history entry after the
// summary's, so that Back returns to the summary.
function updateAddress(row) {
  if (!row.open) history[location.hash ? "replaceState" : "pushState"](null, "", getRowHash(row));
  else if (location.hash === getRowHash(row)) history.replaceState(null, "", "#cases");
}

search.addEventListener("input", applyFilters);
buttons.forEach(button => button.addEventListener("click", () => {
  if (!button.dataset.group) activeButtons.clear();
  else if (!activeButtons.delete(button)) activeButtons.add(button);
  applyFilters();
}));
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  // A link to the current hash fires no hashchange event.
  if (link?.hash === location.hash) openLinkedRow();
  else if (!link && target.closest(".case > summary")) updateAddress(target.closest(".case"));
});
addEventListener("hashchange", openLinkedRow);
applyFilters();
openLinkedRow();
