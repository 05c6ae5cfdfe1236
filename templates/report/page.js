// Lays out the sections for the subject that is chosen, and the one beside it.

const SECTIONS = ["Throughput", "Roofline", "Bandwidth and latency", "Device to device", "Other figures", "Trends", "Clocks and throttling"];
const TRENDS = 6;
const LATE_HOURS = 36;
const view = { subject: null, other: null, twins: new Map() };

function section(name, cards, paired) {
  const id = name.toLowerCase().replaceAll(" ", "-");
  const panels = element("div", { class: paired ? "panels paired" : "panels" }, cards);
  return cards.length ? element("section", { id }, element("h2", {}, name), panels) : "";
}

/** A card for each subject. They switch units together. */
function cards(title, subjects) {
  const charts = subjects.map((subject) => subject.charts?.find((chart) => chart.title === title));
  const holders = subjects.map(() => element("div", { class: "holder" }));
  const units = [...new Set(charts.flatMap((chart) => chart?.plots.map((plot) => plot.y.title) ?? []))];
  const buttons = charts.map(() => units.map((unit) => element("button", { click: () => pick(unit) }, unit)));
  function pick(unit) {
    const plots = charts.map((chart) => chart?.plots.find((plot) => plot.y.title === unit));
    for (const [at, plot] of plots.entries()) {
      const peers = plots.filter((peer) => peer?.kind === plot?.kind && peer?.x.title === plot?.x.title);
      refill(holders[at], plot ? canvas(plot, peers, subjects[at]) : element("p", { class: "quiet" }, "No figures."));
      for (const button of buttons[at]) button.setAttribute("aria-pressed", button.textContent === unit);
    }
  }
  pick(units[0]);
  return subjects.map((subject, at) => {
    const captions = [subjects.length > 1 && subject.label, charts[at]?.caption].filter(Boolean);
    const views = units.length > 1 && element("div", { class: "views" }, buttons[at]);
    const above = [element("h3", {}, breakable(title)), ...captions.map((text) => element("p", { class: "quiet" }, text))];
    return element("article", { class: "panel chart" }, above, holders[at], views);
  });
}

/** What regressed, and then one case of each suite. The table has every other. */
function trendCards() {
  const items = view.subject.cases.filter((item) => shownMetric(item)?.trend != null);
  const percent = (item) => shownMetric(item).verdict?.change_percent ?? 0;
  const regressed = items.filter(looksRegressed).sort((a, b) => percent(a) - percent(b));
  const largest = new Map(items.map((item) => [item.suite, item]));
  return [...new Set([...regressed, ...largest.values()])].slice(0, TRENDS).map((item) => trendCard(item, shownMetric(item)));
}

function comparison() {
  const mean = (percents) => Math.expm1(percents.reduce((sum, percent) => sum + Math.log1p(percent / 100), 0) / percents.length) * 100;
  const suites = new Map();
  for (const item of view.subject.cases) {
    const percents = (item.metrics ?? []).map((metric) => beside(item, metric).percent).filter((percent) => percent != null);
    if (!percents.length) continue;
    if (!suites.has(item.suite)) suites.set(item.suite, []);
    suites.get(item.suite).push(mean(percents));
  }
  const rows = [...suites].map(([suite, all]) => {
    all.sort((a, b) => a - b);
    return [suite, all.length, change(mean(all)), change(all[0]), change(all.at(-1))];
  });
  const heading = element("h3", {}, `${view.subject.label}, against ${view.other.label}`);
  const content = rows.length
    ? table(["suite", "cases", "geometric mean", "worst", "best"], rows, [1, 2, 3, 4])
    : element("p", {}, "No case passed in both, measured the same way.");
  return [element("article", { class: "panel wide scroll" }, heading, content)];
}

function showEnvironment(subjects) {
  const facts = subjects.map((subject) => new Map(subject.facts));
  const rows = [...new Set(facts.flatMap((its) => [...its.keys()]))].map((name) => {
    const values = facts.map((its) => its.get(name) ?? "");
    return { cells: [name, ...values], attributes: new Set(values).size > 1 ? { class: "differs" } : {} };
  });
  $("#environment div").replaceChildren(table(["", ...subjects.map((subject) => subject.label)], rows));
}

function show(subject, beside) {
  const other = beside === subject ? null : beside;
  Object.assign(view, { subject, other, twins: new Map(other?.cases.map((item) => [item.id, item])) });
  $("#subject").selectedIndex = data.subjects.indexOf(subject);
  $("#other").selectedIndex = data.subjects.indexOf(other) + 1;
  const subjects = other ? [subject, other] : [subject];
  const charts = subjects.flatMap((its) => its.charts ?? []);
  const sections = SECTIONS.map((name) => {
    if (name === "Trends") return section(name, trendCards());
    // Curves first, and then bars by their height, so that a row of cards has few holes.
    const rank = ({ plots: [plot] }) => (plot.kind === "bars" ? heightOf(plot, [plot]) : 0);
    const own = charts.filter((chart) => chart.section === name).sort((a, b) => rank(a) - rank(b));
    const titles = new Set(own.map((chart) => chart.title));
    return section(name, [...titles].flatMap((title) => cards(title, subjects)), other);
  });
  refill($("#charts"), other ? section("Side by side", comparison()) : "", ...sections);
  [...document.querySelectorAll("#charts .plot")].slice(0, EAGER_CHARTS).forEach(enqueue);
  const tables = [...document.querySelectorAll("#headroom > div")];
  for (const [at, table] of tables.entries()) table.hidden = data.subjects[at] !== subject;
  $("#headroom").hidden = !tables.some((table) => !table.hidden && table.children.length);
  showStates();
  showCases();
  showEnvironment(subjects);
  const headings = [...document.querySelectorAll("nav ~ * h2")].filter((heading) => !heading.parentNode.hidden);
  $("#links").replaceChildren(...headings.map((heading) => element("a", { href: `#${heading.parentNode.id}` }, heading.textContent)));
}

/** A case that the overview names, on the machine and device that its row names. */
function follow(event) {
  const cells = [...event.target.closest("tr").children].map((cell) => cell.textContent);
  const found = data.subjects.flatMap((subject) => {
    const item = subject.cases.find(({ id }) => id === event.target.textContent);
    const fit = item && cells.includes(subject.machine) + cells.includes(item.device) + cells.includes(item.run) + cells.some((cell) => subject.device.startsWith(cell.match(/^\d+ \((.+)\)$/)?.[1]));
    return item ? [{ subject, item, fit }] : [];
  });
  event.preventDefault();
  const [best] = found.sort((a, b) => b.fit - a.fit);
  if (best) openCase(best.subject, best.item);
}

/** A report that is no longer refreshed must not pass for last night's. */
function showAge(time) {
  const hours = (Date.now() - Date.parse(time.dateTime)) / 3.6e6;
  const [amount, unit] = hours < 1 ? [hours * 60, "minute"] : hours < 48 ? [hours, "hour"] : [hours / 24, "day"];
  time.textContent = `Last run ${new Intl.RelativeTimeFormat("en").format(-Math.max(1, Math.round(amount)), unit)}.`;
  time.classList.toggle("late", hours > LATE_HOURS);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  $("#theme").textContent = dark ? "Light" : "Dark";
  document.querySelectorAll(".plot").forEach((target) => nearby.observe(target));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
$("#theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
setTheme(prefersDark.matches);
document.querySelectorAll(".age").forEach(showAge);
for (const link of document.querySelectorAll("a.case")) link.addEventListener("click", follow);
for (const button of document.querySelectorAll("button.more")) {
  button.addEventListener("click", () => {
    for (const body of button.parentNode.querySelectorAll("tbody")) body.hidden = false;
    button.remove();
  });
}
if (data.subjects.length) {
  const choose = () => show(data.subjects[$("#subject").selectedIndex], data.subjects[$("#other").selectedIndex - 1]);
  $("#subject").addEventListener("change", choose);
  $("#other").addEventListener("change", choose);
  wireCases();
  show(data.subjects[0], data.subjects[data.beside]);
}
