// The table of cases, and the detail that opens under a row.

const PAGE = 100;
const STATES = ["failed", "timeout", "regressed", "suspect", "too noisy", "known", "inconclusive", "skipped", "improved", "new", "same", "passed"];
const listing = { column: null, descending: false, rows: PAGE };

const looksRegressed = (item) => ["regressed", "suspect", "too noisy", "known"].includes(item.state);
const shownMetric = (item) => item.metrics?.[item.shown];
const remarksOf = (item) => [item.reason, ...(item.notes ?? [])].filter(Boolean).join("; ");
const badge = (state) => element("span", { class: `state ${state}` }, state);

/** The same figure in the other subject, and how much better this one is, where the two compare. */
function beside(item, metric) {
  const twin = view.twins.get(item.id);
  const other = twin?.metrics?.find((its) => its.title === metric?.title && its.unit === metric.unit);
  if (twin?.status !== "passed") return { why: twin?.status ?? "not run" };
  if (!other || item.status !== "passed" || metric.better === "none") return { value: other?.value };
  if (twin.method !== item.method) return { value: other.value, why: "measured another way" };
  const ratio = metric.better === "higher" ? metric.value / other.value : other.value / metric.value;
  return { value: other.value, percent: metric.value > 0 && other.value > 0 ? (ratio - 1) * 100 : null };
}

function sparkline(item) {
  const stored = data.trends[shownMetric(item)?.trend];
  const values = stored ? trendValues(stored).filter((value) => !Number.isNaN(value)).slice(-30) : [];
  if (values.length < 2) return "";
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(high - low, Math.abs(high) * 0.05) || 1;
  const points = values.map((value, at) => `${(at * 90) / (values.length - 1)},${10 - ((value - (low + high) / 2) / span) * 17}`);
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", `spark ${item.state}`);
  line.setAttribute("points", points.join(" "));
  svg.append(line);
  return svg;
}

function columns() {
  const value = (item) => shownMetric(item)?.value;
  const percent = (item) => shownMetric(item)?.verdict?.change_percent;
  const other = (item) => beside(item, shownMetric(item));
  const any = (key) => view.subject.cases.some((item) => key(item) != null);
  const unit = (item) => shownMetric(item) && `${shownMetric(item).unit} (${shownMetric(item).title})`;
  return [
    { name: "case", key: (item) => item.id, cell: (item) => breakable(item.id) },
    { name: "status", key: (item) => STATES.indexOf(item.state), cell: (item) => badge(item.state) },
    { name: "value", figure: true, key: value, cell: (item) => figure(value(item)) },
    { name: "unit (metric)", key: unit, cell: (item) => element("span", { class: "nowrap" }, short(unit(item) ?? "", 36)) },
    any((item) => item.peak) && { name: "of peak", figure: true, key: (item) => item.peak && parseFloat(item.peak), cell: (item) => item.peak },
    any(percent) && { name: "vs baseline", figure: true, key: percent, cell: (item) => shownMetric(item)?.change },
    view.other && { name: "other", figure: true, key: (item) => other(item).value, cell: (item) => figure(other(item).value) },
    view.other && { name: "vs other", figure: true, key: (item) => other(item).percent, cell: (item) => other(item).why ?? change(other(item).percent) },
    data.trends.length && { name: "trend", cell: sparkline },
    { name: "reason and notes", key: (item) => remarksOf(item) || null, cell: (item) => short(remarksOf(item), 300) },
  ].filter(Boolean);
}

function trendCard(item, metric) {
  const caption = [metric.title, metric.better === "none" ? "never judged" : `${metric.better} is better`, metric.why].filter(Boolean).join("; ");
  const heading = element("h3", {}, breakable(item.id), " ", looksRegressed(item) && badge(item.state));
  return element("article", { class: "panel chart" }, heading, element("p", { class: "quiet" }, caption), canvas({ kind: "trend", item, metric }));
}

function detail(item, width) {
  const holder = element("div", {});
  const pick = (metric) => refill(holder, metric?.trend == null ? "" : trendCard(item, metric));
  const rows = (item.metrics ?? []).map((metric) => {
    const { category, baseline, figures } = metric.verdict ?? {};
    const again = figures ? `median of ${figures.map(figure).join("; ")}` : "";
    const cells = [metric.title, figure(metric.value), metric.unit, metric.margin, figure(baseline), metric.change, category && badge(category), again];
    if (view.other) cells.push(figure(beside(item, metric).value));
    return { cells, attributes: metric.trend == null ? {} : pickable(() => pick(metric)) };
  });
  pick(shownMetric(item));
  const headings = ["metric", "value", "unit", "95%", "baseline", "change", "verdict", "", ...(view.other ? ["other"] : [])];
  const content = [
    item.reason && element("p", {}, item.reason),
    item.log && element("pre", {}, item.log.join("\n")),
    element("p", { class: "quiet" }, [`run ${item.run}`, item.method].filter(Boolean).join(" · ")),
    rows.length > 0 && element("div", { class: "metrics" }, table(headings, rows, [1, 3, 4, 5, 8])),
    holder,
  ];
  return element("tr", { class: "detail" }, element("td", { colspan: width }, content));
}

function toggle(row, item) {
  const open = row.getAttribute("aria-expanded") === "true";
  row.setAttribute("aria-expanded", !open);
  if (!open) return row.after(detail(item, row.children.length));
  release(row.nextSibling);
  row.nextSibling.remove();
}

function matching() {
  const words = $("#filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const state = $("#state").value;
  return view.subject.cases.filter((item) => {
    item.text ??= `${item.id} ${item.status} ${item.state} ${remarksOf(item)}`.toLowerCase();
    return (!state || item.state === state) && words.every((word) => item.text.includes(word));
  });
}

const collator = new Intl.Collator("en", { numeric: true });

/** Rows with nothing in the column come last, either way. */
function sorted(items, key, sign) {
  const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : sign * (typeof a === "string" ? collator.compare(a, b) : a - b));
  return items.map((item) => [key(item), item]).sort(([a], [b]) => order(a, b)).map(([, item]) => item);
}

/** Lists the matching cases, and gives the row of `wanted`, however far down it is. */
function showCases(wanted) {
  const shown = columns();
  const column = shown.find(({ name }) => name === listing.column);
  const troubleFirst = (item) => Math.min(STATES.indexOf(item.state), STATES.indexOf("inconclusive"));
  const items = sorted(matching(), column?.key ?? troubleFirst, column && listing.descending ? -1 : 1);
  listing.rows = Math.max(listing.rows, items.indexOf(wanted) + 1);
  const kind = (its) => (its.figure ? { class: "figure" } : {});
  const headings = shown.map((its) => {
    const click = () => {
      Object.assign(listing, { column: its.name, descending: its === column && !listing.descending });
      showCases();
      $("th[aria-sort] button").focus();
    };
    const order = its === column ? { "aria-sort": listing.descending ? "descending" : "ascending" } : {};
    return element("th", { ...kind(its), ...order, ...(its.key && { click }) }, its.key ? element("button", {}, its.name) : its.name);
  });
  const rows = items.slice(0, listing.rows).map((item) => {
    const cells = shown.map((its) => element("td", kind(its), (its.cell ?? its.key)(item)));
    return element("tr", pickable((event) => toggle(event.currentTarget, item)), cells);
  });
  $("#table thead").replaceChildren(element("tr", {}, headings));
  refill($("#table tbody"), ...rows);
  $("#matches").textContent = `${whole.format(items.length)} of ${whole.format(view.subject.cases.length)} cases. Pick one for its figures, trend and log.`;
  $("#further").hidden = items.length <= listing.rows;
  return rows[items.indexOf(wanted)];
}

function showStates() {
  const counts = STATES.map((state) => [state, view.subject.cases.filter((item) => item.state === state).length]);
  const options = counts.filter(([, count]) => count).map(([state, count]) => new Option(`${state} (${count})`, state));
  $("#state").replaceChildren(new Option("every status", ""), ...options);
}

function openCase(subject, item) {
  if (subject !== view.subject) show(subject, subject === view.other ? view.subject : view.other);
  $("#filter").value = $("#state").value = "";
  const row = showCases(item);
  toggle(row, item);
  row.scrollIntoView();
}

function wireCases() {
  const narrow = () => {
    listing.rows = PAGE;
    showCases();
  };
  $("#filter").addEventListener("input", narrow);
  $("#state").addEventListener("change", narrow);
  $("#further").addEventListener("click", () => {
    listing.rows += 5 * PAGE;
    showCases();
  });
}
