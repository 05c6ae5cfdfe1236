// A series' past: its chart, the notes under it, and the small line in the table of cases.

const LISTED_NOTES = 4; // the newest; the others are shown on hover
const MANY_MARKS = 40; // with more changes of the environment than this, they get no rule
const SPARK_RUNS = 30;
const GAP = -Infinity; // a run that should have had a figure. NaN is one that need not.

/** Returns a trend's figures with their positions on its timeline, oldest first. */
function trendPoints(trend) {
  const bytes = Uint8Array.from(atob(trend.values), (character) => character.charCodeAt(0));
  return Array.from(new Float32Array(bytes.buffer), (value, at) => ({ at, value })).filter(({ value }) => value < Infinity);
}

/** Returns the changes of the environment and the accepted regressions, oldest first. The newest are numbered. */
function trendNotes(stored) {
  const { marks = [] } = data.timelines[stored.timeline];
  const texts = new Map(marks);
  for (const [at, text] of stored.accepted ?? []) texts.set(at, [text, ...(texts.get(at) ?? [])]);
  const notes = [...texts].sort(([a], [b]) => a - b).map(([at, lines]) => ({ at, lines }));
  notes.slice(-LISTED_NOTES).forEach((note, index) => (note.number = index + 1));
  return notes;
}

function trend({ item, metric }) {
  const stored = data.trends[metric.trend];
  const { times, runs, labels, alarms } = data.timelines[stored.timeline];
  const all = trendPoints(stored);
  const measured = all.filter(({ value }) => value !== GAP);
  const unit = fitting(metric.unit, median(measured.map(({ value }) => value)));
  const hover = (first, at) => [first, ...[runs[at], short(labels[at], 70)].map(plain)].filter(Boolean).join("<br>");
  const points = (some, name, style) => ({
    type: "scatter",
    name,
    meta: name,
    mode: "markers",
    x: some.map(({ at }) => times[at]),
    y: some.map(({ value }) => (value === GAP ? null : unit.of(value))),
    hovertext: some.map(({ at, value }) => value !== GAP && hover(`<b>${plain(unit.text(value))}</b>`, at)),
    hoverinfo: "text",
    ...style,
  });
  const among = (places = []) => measured.filter(({ at }) => places.includes(at));
  const accepted = (stored.accepted ?? []).map(([at]) => at);
  const color = colour("good");
  const gaps = all.filter(({ value }) => value === GAP);
  const notes = trendNotes(stored);
  const traces = [
    points(all, "measured", { mode: "lines+markers", meta: null, line: { color, width: 1.5 }, marker: { color, size: measured.length > 60 ? 3 : 5 } }),
    points(among(stored.regressed?.filter((at) => !accepted.includes(at))), "regressed", { marker: { color: colour("bad"), size: 9, symbol: "triangle-down" } }),
    points(among(stored.doubtful), "too noisy or unconfirmed", { marker: { color: colour("slow"), size: 10, symbol: "triangle-down-open" } }),
    points(among(accepted), "accepted", { marker: { color: colour("text"), size: 11, symbol: "star" } }),
    points(measured.filter(({ at }) => runs[at] === item.run), "this run", { marker: { color: colour("text"), size: 15, symbol: "circle-open" } }),
    points(gaps, "failed or not measured", {
      yaxis: "y2",
      y: gaps.map(() => 0.05),
      hovertext: gaps.map(({ at }) => hover(`<b>no figure</b>${alarms[at] && `; the run: ${plain(alarms[at])}`}`, at)),
      marker: { color: colour("bad"), size: 9, symbol: "x" },
    }),
    points(notes, "note", {
      meta: null,
      mode: "markers+text",
      yaxis: "y2",
      y: notes.map(() => 0.95),
      text: notes.map(({ number }) => number ?? ""),
      textfont: { color: colour("panel"), size: 10 },
      hovertext: notes.map(({ lines }) => lines.map((text) => plain(short(text, 70))).join("<br>")),
      marker: { color: colour("quiet"), opacity: 1, line: { width: 0 }, size: notes.map(({ number }) => (number ? 15 : 6)) },
    }),
  ];
  const ends = [times[all[0].at], times[all.at(-1).at]];
  const levels = measured.map(({ value }) => unit.of(value));
  const level = (name, value, line) => {
    levels.push(unit.of(value));
    traces.push({ type: "scatter", mode: "lines", name, meta: name, x: ends, y: [levels.at(-1), levels.at(-1)], line, hoverinfo: "y+name" });
  };
  const { baseline, threshold_percent: threshold, category } = metric.verdict ?? {};
  if (baseline != null) level(category === "accepted" ? "old baseline" : "baseline", baseline, { color: colour("quiet"), width: 1.5, dash: "dash" });
  if (baseline != null && threshold < 100 && category !== "accepted") {
    const factor = 1 - threshold / 100;
    level("threshold", metric.better === "higher" ? baseline * factor : baseline / factor, { color: colour("bad"), width: 1, dash: "dot" });
  }
  const rule = { type: "line", yref: "paper", y0: 0, y1: 0.95, layer: "below", line: { color: colour("quiet"), width: 1, dash: "dot" } };
  // At least 2% either way, so that noise does not fill the chart. The marks at the top and bottom need room too.
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  const room = Math.max((high - low) * 0.2, Math.abs(high) * 0.02) || 1;
  const [first, last] = ends.map((time) => Date.parse(`${time}Z`));
  const range = [first - (last - first) * 0.04, last + (last - first) * 0.04].map((moment) => new Date(moment).toISOString().slice(0, -1));
  const layout = {
    shapes: (notes.length <= MANY_MARKS ? notes : []).map(({ at }) => ({ ...rule, x0: times[at], x1: times[at] })),
    xaxis: axis("run started (UTC)", { type: "date", nticks: 5, range }),
    yaxis: axis(unit.unit || metric.title, { tickformat: ",~r", range: [low - room, high + room], automargin: false }),
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    margin: { l: 28 + 7 * figure(high + room).length, b: 56 }, // a margin that follows its labels has the chart drawn twice
  };
  return { traces, layout };
}

/** Returns a trend's chart, with its notes as text under it, where they can wrap. */
function trendChart(item, metric) {
  const stored = data.trends[metric.trend];
  const { times } = data.timelines[stored.timeline];
  const notes = trendNotes(stored).filter(({ number }) => number);
  const lines = notes.map(({ at, lines }) => element("li", {}, `${times[at].slice(0, 10)}: ${short(lines.join("; "), 240)}`));
  const caption = `${metric.title}; ${metric.better === "none" ? "never judged" : `${metric.better} is better`}`;
  return element("div", { class: "trend" }, element("p", { class: "quiet" }, caption), canvas({ kind: "trend", item, metric }), lines.length > 0 && element("ol", { class: "quiet" }, lines));
}

function sparkline(item) {
  const stored = data.trends[chartedMetric(item)?.trend];
  const values = stored ? trendPoints(stored).slice(-SPARK_RUNS).map(({ value }) => value) : [];
  if (values.length < 2) return "";
  const measured = values.filter((value) => value !== GAP);
  const [low, high] = [Math.min(...measured), Math.max(...measured)];
  const span = Math.max(high - low, Math.abs(high) * 0.05) || 1;
  const x = (at) => 3 + (at * 84) / (values.length - 1);
  const y = (value) => 10 - ((value - (low + high) / 2) / span) * 17;
  const line = values.map((value, at) => (value === GAP ? "" : `${at && values[at - 1] !== GAP ? "L" : "M"}${x(at)},${y(value)}h0`));
  const crosses = values.map((value, at) => (value === GAP ? `M${x(at) - 2},14l4,4m0,-4l-4,4` : ""));
  const [svg, ...paths] = ["svg", "path", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", "spark");
  svg.dataset.state = item.state;
  [line, crosses].forEach((steps, at) => paths[at].setAttribute("d", steps.join("")));
  svg.append(...paths);
  return svg;
}
