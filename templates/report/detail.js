// What opens under a case's row: its reason, log, trend and figures.

function logView(item) {
  const lines = (item.log ?? []).map((line, at, all) => [at === item.errorLine ? element("mark", {}, line) : line, at < all.length - 1 && "\n"]);
  const path = item.logLink ? element("a", { href: item.logLink }, breakable(item.logPath)) : item.logPath;
  return [lines.length > 0 && element("pre", { tabindex: 0 }, lines), path && element("p", { class: "quiet whole-log" }, "The whole log: ", path)];
}

/** Scrolls a detail's log to its error or else its end, and its figures to the one that is charted. */
function scrollWithin(row) {
  for (const box of row.querySelectorAll("pre, .metrics")) {
    const marked = box.querySelector("mark, [aria-current=true]");
    if (marked) box.scrollTop = marked.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
    else if (box.matches("pre")) box.scrollTop = box.scrollHeight;
  }
}

function metricsTable(item, chosen) {
  const inUnit = (metric, value) => fitting(metric.unit, metric.value).text(value);
  const signed = (percent) => `${percent > 0 ? "+" : ""}${percent.toFixed(1)}%`;
  const columns = [
    { name: "metric", cell: (metric) => metric.title },
    { name: "value", figure: true, cell: (metric) => inUnit(metric, metric.value) },
    { name: "95%", figure: true, cell: (metric) => metric.margin },
    { name: "baseline", figure: true, cell: (metric) => inUnit(metric, metric.verdict?.baseline) },
    { name: "change", figure: true, cell: (metric) => metric.change },
    { name: "interval", figure: true, cell: (metric) => metric.verdict?.interval_percent?.map(signed).join(" to ") },
    { name: "verdict", cell: (metric) => metric.verdict && badge(metric.verdict.category) },
    { name: "other", figure: true, cell: (metric) => view.other && !isPartner() && inUnit(metric, beside(item, metric).value) },
    { name: "vs other", figure: true, cell: (metric) => view.other && !isPartner() && changeText(beside(item, metric)) },
    { name: "median of", cell: (metric) => metric.verdict?.figures?.map((value) => figure(fitting(metric.unit, metric.value).of(value))).join("; ") },
  ];
  const attributes = (metric) => {
    const pick = ({ currentTarget }) => update({ metric: metric.key ?? metric.title }, currentTarget, { replace: true });
    return { ...(metric.trend != null && pickable(`metric ${metric.title}`, pick)), "aria-current": metric === chosen };
  };
  return element("div", { class: "metrics" }, table(columns, item.metrics, attributes));
}

function detail(item, width) {
  const named = item.metrics?.find((metric) => (metric.key ?? metric.title) === param("metric"));
  const chosen = named ?? (view.other ? extremeOf(item)?.metric : null) ?? shownMetric(item);
  const charted = chosen?.trend != null ? chosen : item.past;
  const content = [
    lacking().map((text) => element("p", { class: "notice" }, text)),
    [item.reason, chosen?.why].map((text) => text && element("p", { class: "reason" }, text)),
    logView(item),
    charted && trendChart(item, charted),
    item.metrics && metricsTable(item, chosen),
    element("p", { class: "quiet" }, [`run ${item.run}`, item.method, ...(item.notes ?? [])].filter(Boolean).join(" · ")),
  ];
  return element("tr", { class: "detail" }, element("td", { colspan: width }, content));
}
