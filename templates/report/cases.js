// The table of cases.

const PAGE = 100;
const TROUBLES = ["failed", "timeout", "regressed", "may have regressed", "too noisy", "missing", "known", "accepted"];
const STATES = [...TROUBLES, "inconclusive", "skipped", "improved", "new", "same", "passed"];
const TAGS = ["standing", "flaky", "not verified"];
let listedRows = PAGE;

const isTroubled = (item) => TROUBLES.includes(item.state);
const shownMetric = (item) => item.metrics?.[item.shown];
const lossOf = (item) => shownMetric(item)?.verdict?.change_percent;
const remarksOf = (item) => [item.reason, isTroubled(item) && shownMetric(item)?.why, ...(item.notes ?? [])].filter(Boolean).join("; ");
/** Sorts troubles first, each kind by the size of its loss. The rest keep the order of the config. */
const urgency = (item) => (isTroubled(item) ? TROUBLES.indexOf(item.state) + Math.min(0, lossOf(item) ?? 0) / 1000 : TROUBLES.length);
const statesOf = (item) => [item.state, ...(item.tags ?? [])];
/** Whether the subject's verdicts were reached against the one beside it. */
const isPartner = () => view.other === data.subjects[view.subject.partner];

/** Returns the metric that charts a case's past: its own, or the one that it had before it failed. */
const chartedMetric = (item) => (shownMetric(item)?.trend != null ? shownMetric(item) : item.past);

function besideCell(item) {
  const worst = extremeOf(item);
  if (!worst) return item.status === "passed" && beside(item, shownMetric(item)).why;
  return [changeText(worst), worst.metric !== shownMetric(item) && element("small", {}, " in ", short(worst.metric.title, 36))];
}

function caseColumns() {
  const value = (item) => shownMetric(item)?.value;
  const other = (item) => beside(item, shownMetric(item)).value;
  const inUnit = (item, number) => shownMetric(item) && fitting(shownMetric(item).unit, value(item)).text(number);
  const any = (key) => view.subject.cases.some((item) => key(item) != null);
  return [
    { name: "case", key: (item) => item.id, cell: (item) => breakable(item.id) },
    { name: "status", key: (item) => STATES.indexOf(item.state), cell: (item) => [badge(item.state), (item.tags ?? []).map((tag) => element("small", {}, " ", tag))] },
    { name: "metric", key: (item) => shownMetric(item)?.title, cell: (item) => short(shownMetric(item)?.title ?? "", 36) },
    { name: "value", figure: true, key: value, cell: (item) => inUnit(item, value(item)) },
    any((item) => item.peak) && { name: "of peak", figure: true, key: (item) => item.peak && parseFloat(item.peak), cell: (item) => item.peak },
    any(lossOf) && !isPartner() && { name: "vs baseline", figure: true, key: lossOf, cell: (item) => shownMetric(item)?.change },
    view.other && { name: "other", figure: true, key: other, cell: (item) => inUnit(item, other(item)) },
    view.other && { name: "vs other", figure: true, key: (item) => extremeOf(item)?.percent, cell: besideCell },
    any(chartedMetric) && { name: "trend", cell: sparkline },
    any((item) => remarksOf(item) || null) && { name: "reason and notes", key: (item) => remarksOf(item) || null, cell: (item) => short(remarksOf(item), 300) },
  ].filter(Boolean);
}

function matchingCases() {
  const matches = matcher(param("filter"));
  const status = param("status");
  return view.subject.cases.filter((item) => {
    item.text ??= [item.id, item.words, item.status, ...statesOf(item), remarksOf(item)].join(" ");
    return item.id === param("case") || ((!status || statesOf(item).includes(status)) && matches(item.text));
  });
}

function toggleCase(item, row) {
  const opens = item.id !== param("case");
  update({ case: opens ? item.id : null, metric: null, ...subjectParams(view.subject, item) }, row);
  // Bring what opened into view, but never push its own row out.
  const opened = $("#table .detail");
  const room = opened && opened.previousSibling.getBoundingClientRect().top - barHeight();
  if (opened) scrollBy(0, Math.max(0, Math.min(room, opened.getBoundingClientRect().bottom - innerHeight)));
}

function showCases() {
  const columns = caseColumns();
  const items = sorted("", columns, matchingCases(), urgency);
  const open = view.subject.byId.get(param("case"));
  // An open case beyond the listed rows is added after them, as thousands of rows would be slow to draw.
  const listed = items.filter((item, at) => at < listedRows || item === open);
  const rows = listed.flatMap((item) => {
    const attributes = { ...pickable(`case ${item.id}`, (event) => toggleCase(item, event.currentTarget)), "aria-expanded": item === open };
    const row = element("tr", attributes, cellsOf(columns, item));
    return item === open ? [row, detail(item, columns.length)] : [row];
  });
  $("#table thead").replaceChildren(sortingRow("", columns));
  refill($("#table tbody"), ...rows);
  if (open) scrollWithin($("#table .detail"));
  $("#filter").value = param("filter");
  $("#status").value = param("status");
  $("#matches").textContent = matchCount(items.length, view.subject.cases.length, "cases");
  $("#further").hidden = listed.length === items.length;
  $("#lacking").replaceChildren(...(open ? [] : lacking()).map((text) => element("p", { class: "notice" }, text)));
}

function showStatuses() {
  const counts = [...STATES, ...TAGS].map((state) => [state, view.subject.cases.filter((item) => statesOf(item).includes(state)).length]);
  const options = counts.filter(([state, count]) => count || state === param("status")).map(([state, count]) => new Option(`${state} (${count})`, state));
  $("#status").replaceChildren(new Option("every status", ""), ...options);
}

function wireCases() {
  wireFilter($("#filter"), "", { case: null, metric: null });
  $("#status").addEventListener("change", ({ target }) => update({ status: target.value || null, case: null, metric: null }));
  $("#further").addEventListener("click", () => {
    listedRows += 5 * PAGE;
    showCases();
  });
}
