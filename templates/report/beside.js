// Compares the subject that is shown with the one beside it.

// A rate and its time differ by rounding. Within this many points, the case's own figure stands for both.
const ALIKE_PERCENT = 0.5;

/** Returns the same figure in the other subject and how much better this one is, or why they do not compare. */
function beside(item, metric) {
  const twin = view.other.byId.get(item.id);
  if (twin?.status !== "passed") return { why: twin && twin.status !== "missing" ? `other: ${twin.status}` : "not in the other" };
  twin.byTitle ??= new Map((twin.metrics ?? []).map((its) => [`${its.title} ${its.unit}`, its]));
  const value = twin.byTitle.get(`${metric?.title} ${metric?.unit}`)?.value;
  if (value == null || item.status !== "passed" || metric.better === "none") return { value };
  if (twin.method !== item.method) return { value, why: "measured another way" };
  const [good, bad] = metric.better === "higher" ? [metric.value, value] : [value, metric.value];
  if (good > 0 && bad > 0) return { value, percent: (good / bad - 1) * 100 };
  // With a zero there is no ratio, so the change is worded by its two ends.
  return good === bad ? { value, percent: 0 } : { value, percent: good < bad ? -100 : 100, text: `${figure(value)} to ${figure(metric.value)}` };
}

const changeText = (found) => found.text ?? change(found.percent);

/** Returns each of a case's figures that compares. */
function changesOf(item) {
  if (item.changes?.other !== view.other) {
    const all = (item.metrics ?? []).map((metric) => ({ item, metric, ...beside(item, metric) }));
    item.changes = { other: view.other, found: all.filter(({ percent }) => percent != null) };
  }
  return item.changes.found;
}

/** Returns the case's worst figure, or with a `sign` of -1 its best. */
function extremeOf(item, sign = 1) {
  const rank = ({ metric, percent }) => sign * percent - (metric === shownMetric(item) ? ALIKE_PERCENT : 0);
  return changesOf(item).reduce((worst, each) => (worst && rank(worst) <= rank(each) ? worst : each), null);
}

function geometricMean(percents) {
  return percents.length ? Math.expm1(percents.reduce((sum, percent) => sum + Math.log1p(percent / 100), 0) / percents.length) * 100 : null;
}

function suiteComparisons() {
  const suites = new Map();
  for (const item of view.subject.cases) {
    if (!suites.has(item.suite)) suites.set(item.suite, []);
    suites.get(item.suite).push(item);
  }
  const rows = [...suites].map(([suite, all]) => {
    const items = all.filter((item) => changesOf(item).length);
    const extreme = (sign) => items.map((item) => extremeOf(item, sign)).sort((a, b) => sign * (a.percent - b.percent))[0];
    const means = items.map((item) => geometricMean(changesOf(item).filter(({ text }) => !text).map(({ percent }) => percent)));
    const count = items.length === all.length ? `${all.length}` : `${items.length} of ${all.length}`;
    return { suite, count, mean: geometricMean(means.filter((mean) => mean != null)), worst: extreme(1), best: extreme(-1) };
  });
  return rows.filter(({ worst }) => worst).sort((a, b) => a.worst.percent - b.worst.percent);
}

function comparisonCard() {
  const named = (found) => {
    const { item, metric, value } = found;
    const name = [item.id.split("/").slice(2).join("/"), metric.title].filter(Boolean).join(": ");
    const unit = fitting(metric.unit, Math.max(value, metric.value));
    const ends = !found.text && element("span", { class: "quiet nowrap" }, `(${figure(unit.of(value))} → ${unit.text(metric.value)})`);
    return [element("b", {}, changeText(found)), " ", caseAnchor(view.subject, item, metric, breakable(name)), " ", ends];
  };
  const columns = [
    { name: "suite", cell: (row) => row.suite },
    { name: "cases", figure: true, cell: (row) => row.count },
    { name: "geometric mean", figure: true, cell: (row) => change(row.mean) },
    { name: "worst figure", cell: (row) => named(row.worst) },
    { name: "best figure", cell: (row) => row.best.metric !== row.worst.metric && named(row.best) },
  ];
  const rows = suiteComparisons();
  const content = rows.length ? table(columns, rows) : element("p", {}, "No case passed in both and was measured the same way.");
  const against = element("p", { class: "quiet" }, `compared with ${view.other.label}`);
  return element("article", { class: "panel wide scroll" }, element("h3", {}, view.subject.label), against, content);
}
