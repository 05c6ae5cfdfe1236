// Lays out the sections for the subject that the address names, and the one beside it.

const SECTIONS = ["Trends", "Speed-ups", "Throughput", "Roofline", "Headroom", "Bandwidth and latency", "Device to device", "Other figures", "Clocks and throttling"];
const TRENDS = 6;
const LATE_HOURS = 36;
const THEME = "runner report theme";

function section(name, cards, paired) {
  const panels = element("div", { class: paired ? "panels paired" : "panels" }, cards);
  return cards.length ? element("section", { id: slug(name) }, element("h2", {}, name), panels) : "";
}

/** Returns a chart's card for each subject. They switch between the chart's views together. */
function cards(title, subjects) {
  const charts = subjects.map((subject) => subject.charts.find((chart) => chart.title === title));
  const holders = subjects.map(() => element("div", {}));
  const names = new Set(charts.flatMap((chart) => chart?.plots.map((plot) => plot.y.title) ?? []));
  const views = [...names].map((name) => inFittingUnit(charts.map((chart) => chart?.plots.find((plot) => plot.y.title === name))));
  const buttons = charts.map(() => views.map((plots) => element("button", { click: () => pick(plots) }, plots.find(Boolean).y.title)));
  function pick(plots) {
    for (const [at, plot] of plots.entries()) {
      const peers = plots.filter((peer) => peer?.kind === plot?.kind && peer?.x.title === plot?.x.title);
      refill(holders[at], plot ? canvas(plot, peers, subjects[at]) : element("p", { class: "quiet" }, "No figures."));
      buttons[at].forEach((button, index) => button.setAttribute("aria-pressed", views[index] === plots));
    }
  }
  pick(views[0]);
  return subjects.map((subject, at) => {
    const captions = [subjects.length > 1 && subject.label, charts[at]?.caption].filter(Boolean);
    const above = [element("h3", {}, breakable(title)), ...captions.map((text) => element("p", { class: "quiet" }, text))];
    return element("article", { class: "panel chart" }, above, holders[at], views.length > 1 && element("div", { class: "views" }, buttons[at]));
  });
}

/** Returns the trends of what is wrong, and then of one case of each suite. The table of cases has every other. */
function trendCards() {
  const items = view.subject.cases.filter(chartedMetric);
  const troubled = items.filter(isTroubled).sort((a, b) => urgency(a) - urgency(b));
  const lastOfSuite = new Map(items.map((item) => [item.suite, item]));
  return [...new Set([...troubled, ...lastOfSuite.values()])].slice(0, TRENDS).map((item) => {
    const metric = chartedMetric(item);
    const verdict = isTroubled(item) && [" ", badge(item.state), metric.change && ` ${metric.change}`];
    const heading = element("h3", {}, caseAnchor(view.subject, item, null, breakable(item.id)), verdict);
    return element("article", { class: "panel chart" }, heading, trendChart(item, metric));
  });
}

function showEnvironment(subjects) {
  const facts = subjects.map((subject) => new Map(subject.facts));
  const names = [...new Set(facts.flatMap((its) => [...its.keys()]))];
  const columns = facts.map((its, at) => ({ name: at ? "other" : "value", cell: (name) => its.get(name) }));
  const attributes = (name) => ({ class: new Set(facts.map((its) => its.get(name))).size > 1 ? "differs" : null });
  $("#environment div").replaceChildren(table([{ name: "what", cell: (name) => name }, ...columns], names, attributes));
}

function showSubjects() {
  const { subject, other } = view;
  $("#subject").selectedIndex = data.subjects.indexOf(subject);
  $("#other").selectedIndex = data.subjects.indexOf(other) + 1;
  const subjects = other ? [subject, other] : [subject];
  const charts = subjects.flatMap((its) => its.charts);
  const analyses = analysisCards();
  const sections = [...new Set([...SECTIONS, ...analyses.keys()])].map((name) => {
    if (name === "Trends") return section(name, trendCards());
    if (analyses.has(name)) return section(name, analyses.get(name));
    // Curves first, and then bars by their height, so that a row of cards has few holes.
    const rank = ({ plots: [plot] }) => (plot.kind === "bars" ? heightOf(plot, [plot]) : 0);
    const own = charts.filter((chart) => chart.section === name).sort((a, b) => rank(a) - rank(b));
    return section(name, [...new Set(own.map((chart) => chart.title))].flatMap((title) => cards(title, subjects)), other);
  });
  refill($("#charts"), other ? section("Side by side", [comparisonCard()]) : "", ...sections);
  [...document.querySelectorAll("#charts .plot")].slice(0, EAGER_CHARTS).forEach(enqueue);
  showEnvironment(subjects);
}

/** Brings the page into line with the address. */
function render() {
  const subject = chosenSubject();
  const other = chosenOther(subject);
  if (subject !== view.subject || other !== view.other) {
    Object.assign(view, { subject, other });
    showSubjects();
  }
  showStatuses();
  showCases();
  for (const refresh of analysisUpdates) refresh();
  for (const link of document.querySelectorAll("nav ~ * a.case")) link.setAttribute("href", link.address());
  const headings = [...document.querySelectorAll("nav ~ * h2")];
  $("#links").replaceChildren(...headings.map((heading) => element("a", { href: linkTo({ at: heading.parentNode.id }) }, heading.textContent)));
  document.documentElement.style.scrollPaddingTop = `${barHeight()}px`;
}

/** Returns how much of the screen's top the bar covers. */
const barHeight = () => (getComputedStyle($("nav")).position === "sticky" ? $("nav").offsetHeight : 0) + 4;

/** Says how old the last run is, so that a report which is no longer refreshed is not taken for last night's. */
function showAge(time) {
  const hours = (Date.now() - Date.parse(time.dateTime)) / 3.6e6;
  const [amount, unit] = hours < 1 ? [hours * 60, "minute"] : hours < 48 ? [hours, "hour"] : [hours / 24, "day"];
  time.textContent = `Last run ${new Intl.RelativeTimeFormat("en").format(-Math.max(1, Math.round(amount)), unit)}.`;
  time.classList.toggle("late", hours > LATE_HOURS);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  $("#theme").textContent = theme === "dark" ? "Light" : "Dark";
  redraw();
}

/** Stores the reader's theme, if given, and returns the stored one. A sandboxed page has no storage. */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem(THEME, theme);
    return localStorage.getItem(THEME);
  } catch {
    return theme;
  }
}

function wireTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => setTheme(storedTheme() ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", apply);
  $("#theme").addEventListener("click", () => setTheme(storedTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark")));
  apply();
}

function wirePickers() {
  $("#subject").addEventListener("change", ({ target }) => {
    const subject = data.subjects[target.selectedIndex];
    const item = subject.byId.get(param("case"));
    const other = view.other && besideParams(subject === view.other ? view.subject : view.other);
    update({ ...subjectParams(subject, item), ...other, ...(!item && { case: null, metric: null }) });
  });
  $("#other").addEventListener("change", ({ target }) => {
    const other = data.subjects[target.selectedIndex - 1];
    update({ ...subjectParams(view.subject), ...besideParams(other === view.subject ? null : other) });
    target.selectedIndex = data.subjects.indexOf(view.other) + 1;
  });
}

wireTheme();
document.querySelectorAll(".age").forEach(showAge);
for (const link of document.querySelectorAll("a.case")) link.replaceChildren(...breakable(link.textContent));
for (const button of document.querySelectorAll("button.more")) {
  button.addEventListener("click", () => {
    for (const body of button.parentNode.querySelectorAll("tbody")) body.hidden = false;
    button.remove();
  });
}
$("#fleet-charts")?.append(...data.fleetCharts.flatMap(({ title }) => cards(title, [{ charts: data.fleetCharts }])));
if (data.subjects.length) {
  wirePickers();
  wireCases();
  wireAddress();
}
