// Turns the plots of runner/publish/report/plots.py into Plotly's figures.

const HEIGHT = 270;
const TALL_HEIGHT = 460;
const BAR_HEIGHT = 20;
const FEW_MARKS = 4; // more changes than this on a trend are told on hover only
const MANY_MARKS = 40; // and more than this get no rule either

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = () => colour("lines").split(/,\s*/);
/** Plotly reads tags in its labels, links among them. */
const plain = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const short = (text, length) => (text.length > length ? `${text.slice(0, length / 2)}…${text.slice(1 - length / 2)}` : text);

function axis(title, more) {
  const rule = colour("rule");
  return { title: { text: plain(short(title, 40)), standoff: 6 }, gridcolor: rule, linecolor: rule, zerolinecolor: rule, tickangle: 0, ...more };
}

/** A linear axis of figures starts at zero, so that the eye reads ratios right. */
function scale(spec, values, most = 6) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  if (!spec.log || low <= 0) return { tickformat: ",~r", range: [Math.min(0, low * 1.08), Math.max(0, high * 1.08) || 1] };
  const range = [Math.log10(low) - 0.15, Math.log10(high) + 0.15];
  return { type: "log", tickformat: ",~r", range, dtick: range[1] - range[0] > 2.2 ? Math.ceil((range[1] - range[0]) / most) : "D2" };
}

function across(spec, values) {
  const sizes = [...new Set(values)].sort((a, b) => a - b);
  const [low, high] = [sizes[0], sizes.at(-1)];
  const more = spec.log ? scale(spec, sizes) : { tickformat: ",~r", range: [low - (high - low) * 0.04, high + (high - low) * 0.04] };
  if (!spec.bytes && !(spec.log && sizes.every((value) => Number.isInteger(Math.log2(value))))) return more;
  const place = spec.log ? Math.log2 : (value) => value;
  const powers = sizes.filter((value) => Number.isInteger(Math.log2(value)));
  const ticks = [];
  for (const value of powers.length > 2 ? powers : sizes) {
    if (!ticks.length || place(value) - place(ticks.at(-1)) >= (place(high) - place(low)) / 6.01) ticks.push(value);
  }
  return { ...more, tickmode: "array", tickvals: ticks, ticktext: ticks.map(spec.bytes ? size : whole.format) };
}

const STYLES = {
  line: (color) => ({ mode: "lines+markers", line: { color, width: 2 }, marker: { color, size: 6 } }),
  odd: (color) => ({ mode: "lines+markers", line: { color, width: 1.5, dash: "dot" }, marker: { color, size: 7 } }),
  points: (color) => ({ mode: "markers", marker: { color, size: 7, opacity: 0.8 } }),
  hollow: (color) => ({ mode: "markers", marker: { color, size: 8 } }),
  alert: () => ({ mode: "markers", marker: { color: colour("bad"), size: 7, symbol: "x" } }),
  guide: (color) => ({ mode: "lines", line: { color, width: 1.5, dash: "dash" } }),
};
const GLYPHS = { circle: "●○", square: "■□", diamond: "◆◇", "triangle-up": "▲△", "triangle-down": "▼▽", "triangle-right": "►▻", star: "★☆", x: "✕✕" };
const SYMBOLS = Object.keys(GLYPHS).slice(0, -1);

/** `peers` are the plots that are shown side by side: they share colours and scales. */
function lines(plot, peers, subject) {
  const all = peers.flatMap((peer) => peer.lines);
  const names = [...new Set(all.map((line) => line.name))];
  const traces = plot.lines.map((line) => {
    const index = names.indexOf(line.name);
    const alone = line.style === "guide" && !all.some((other) => other.name === line.name && other.style !== "guide");
    const style = STYLES[line.style](alone ? colour("quiet") : palette().at(index % palette().length));
    if (style.marker) style.marker.symbol ??= SYMBOLS[index % SYMBOLS.length] + (["odd", "hollow"].includes(line.style) ? "-open" : "");
    const text = line.y.map((value, at) => {
      const where = line.cases ? subject.cases[line.cases[at]].id : line.name;
      const x = plot.x.bytes ? size(line.x[at]) : line.x[at].toLocaleString("en");
      return `<b>${figure(value)}</b> ${plain(plot.y.title)}<br>${plain(plot.x.title)}: ${x}<br>${plain(short(where, 70))}`;
    });
    const meta = names.length > 1 ? line.name || "default" : null;
    return { type: "scatter", x: line.x, y: line.y, customdata: line.cases, meta, hovertext: text, hoverinfo: "text", ...style };
  });
  const xaxis = axis(plot.x.title, across(plot.x, all.flatMap((line) => line.x)));
  return { traces, layout: { xaxis, yaxis: axis(plot.y.title, scale(plot.y, all.flatMap((line) => line.y), plot.tall ? 10 : 6)) } };
}

function bars(plot, peers) {
  const [line] = plot.lines;
  const names = [...new Set(peers.flatMap((peer) => peer.lines[0].x))];
  const xaxis = axis(plot.y.title, scale(plot.y, peers.flatMap((peer) => peer.lines[0].y)));
  const trace = {
    x: line.y,
    y: line.x.map((name) => names.indexOf(name)),
    customdata: line.cases,
    text: line.y.map(figure),
    cliponaxis: false,
    hovertext: line.x.map((name, at) => `<b>${figure(line.y[at])}</b> ${plain(plot.y.title)}<br>${plain(name)}`),
    hoverinfo: "text",
    marker: { color: line.y.map((_, at) => palette()[line.tones?.[at] ?? 0]) },
    // The length of a bar means nothing on a logarithmic axis.
    ...(xaxis.type === "log"
      ? { type: "scatter", mode: "markers+text", textposition: "middle right" }
      : { type: "bar", orientation: "h", textposition: "outside", constraintext: "none" }),
  };
  const ticks = { tickvals: names.map((_, at) => at), ticktext: names.map((name) => plain(short(name, 40))) };
  const yaxis = axis("", { ...ticks, range: [names.length - 0.5, -0.5], zeroline: false, showgrid: xaxis.type === "log" });
  // Each bar has its figure beside it, and long names leave no room for a second set under them.
  const bare = { showticklabels: false, showgrid: false, title: { ...xaxis.title, text: xaxis.title.text + (xaxis.type === "log" ? ", log scale" : "") } };
  return { traces: [trace], layout: { xaxis: { ...xaxis, ...bare }, yaxis, margin: { r: 56, b: 28 } } };
}

function heat(plot, peers) {
  const { rows, columns, values } = plot.grid;
  const known = peers.flatMap((peer) => peer.grid.values.flat()).filter((value) => value != null);
  const trace = {
    type: "heatmap",
    z: values,
    // From zero, or noise between healthy links would look like a fault.
    zmin: known.reduce((a, b) => Math.min(a, b), 0),
    zmax: known.reduce((a, b) => Math.max(a, b)),
    colorscale: "Cividis",
    colorbar: { title: { text: plain(short(plot.y.title, 30)), side: "right" }, thickness: 10, outlinewidth: 0 },
    text: values.map((row) => row.map(figure)),
    texttemplate: columns.length <= 8 ? "%{text}" : "",
    hovertext: values.map((row, r) => row.map((value, c) => `<b>${figure(value)}</b> ${plain(`${plot.y.title}, row ${rows[r]}, column ${columns[c]}`)}`)),
    hoverinfo: "text",
    hoverongaps: false,
    xgap: 1,
    ygap: 1,
  };
  const ticks = (names) => {
    const tickvals = names.map((_, at) => at).filter((at) => at % Math.ceil(names.length / 16) === 0);
    return { tickvals, ticktext: tickvals.map((at) => plain(short(names[at], 16))), showgrid: false, zeroline: false };
  };
  const upright = columns.length <= 16 && columns.join("").length > 30;
  const xaxis = axis("column", { ...ticks(columns), tickangle: upright ? 90 : 0 });
  const yaxis = axis("row", { ...ticks(rows), autorange: "reversed" });
  return { traces: [trace], layout: { xaxis, yaxis, margin: { r: 80, b: upright ? 120 : 42 } } };
}

function trend({ item, metric }) {
  const stored = data.trends[metric.trend];
  const { times, runs, labels, marks = [] } = data.timelines[stored.timeline];
  const values = trendValues(stored);
  const points = (places, name, style) => ({
    type: "scatter",
    name,
    meta: name,
    mode: "markers",
    x: places.map((at) => times[at]),
    y: places.map((at) => values[at]),
    hovertext: places.map((at) => `<b>${figure(values[at])}</b> ${plain(metric.unit)}<br>${plain(runs[at])}<br>${plain(short(labels[at], 70))}`),
    hoverinfo: "text",
    ...style,
  });
  const measured = values.flatMap((value, at) => (Number.isNaN(value) ? [] : [at]));
  const color = colour("good");
  const traces = [
    points(measured, "measured", { mode: "lines+markers", meta: null, line: { color, width: 1.5 }, marker: { color, size: measured.length > 60 ? 3 : 5 } }),
    points(stored.regressed ?? [], "regressed", { marker: { color: colour("bad"), size: 9, symbol: "triangle-down" } }),
    points(measured.filter((at) => runs[at] === item.run), "this run", { meta: null, marker: { color: colour("text"), size: 13, symbol: "circle-open" } }),
  ];
  const layout = { shapes: [], annotations: [] };
  const ends = [times[0], times.at(-1)];
  const first = Date.parse(`${ends[0]}Z`);
  const span = Date.parse(`${ends[1]}Z`) - first;
  const { baseline, threshold_percent: threshold } = metric.verdict ?? {};
  const level = (name, value, line) => traces.push({ type: "scatter", mode: "lines", name, meta: name, x: ends, y: [value, value], line, hoverinfo: "y+name" });
  if (baseline != null) level("baseline", baseline, { color: colour("quiet"), width: 1.5, dash: "dash" });
  if (baseline != null && threshold < 100) {
    const factor = 1 - threshold / 100;
    level("alarm", metric.better === "higher" ? baseline * factor : baseline / factor, { color: colour("bad"), width: 1, dash: "dot" });
  }
  traces.push({
    type: "scatter",
    mode: "markers",
    meta: "environment changed",
    yaxis: "y2",
    x: marks.map(([at]) => times[at]),
    y: marks.map(() => 0.02),
    hovertext: marks.map(([, changes]) => changes.map((text) => plain(short(text, 70))).join("<br>")),
    hoverinfo: "text",
    marker: { color: colour("quiet"), symbol: "diamond", size: 7 },
  });
  for (const [index, [at, changes]] of (marks.length <= MANY_MARKS ? marks : []).entries()) {
    const x = times[at];
    layout.shapes.push({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: colour("quiet"), width: 1, dash: "dot" } });
    const text = plain(short(changes[0], 36)) + (changes.length > 1 ? " …" : "");
    const side = Date.parse(`${x}Z`) > first + span / 2 ? "right" : "left";
    const place = { x, yref: "paper", y: 0.05 + index * 0.09, xanchor: side, yanchor: "bottom" };
    if (marks.length <= FEW_MARKS) layout.annotations.push({ ...place, text, showarrow: false, font: { size: 10, color: colour("quiet") } });
  }
  // At least 2% either way, or noise would fill the chart and look like news.
  const levels = [...measured.map((at) => values[at]), ...traces.slice(3, -1).map((trace) => trace.y[0])];
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  const room = Math.max((high - low) * 0.12, Math.abs(high) * 0.02) || 1;
  layout.yaxis = axis(`${short(metric.title, 24)} (${metric.unit})`, { tickformat: ",~r", range: [low - room, high + room] });
  layout.yaxis2 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
  const day = (moment) => new Date(moment).toISOString().slice(0, -1);
  layout.xaxis = axis("run started (UTC)", { type: "date", nticks: 6, range: [day(first - span * 0.03), day(first + span * 1.03)] });
  layout.margin = { b: 56 };
  return { traces, layout };
}

function heightOf(plot, peers) {
  if (plot.kind !== "bars") return plot.tall ? TALL_HEIGHT : HEIGHT;
  return 50 + BAR_HEIGHT * Math.max(3, new Set(peers.flatMap((peer) => peer.lines[0].x)).size);
}

/** In the page's text, where long names wrap; Plotly's own legend would take their room from the chart. */
function legend(target, traces) {
  const listed = traces.filter((trace) => trace.meta && trace.x.length);
  return [...new Set(listed.map((trace) => trace.meta))].map((name) => {
    const own = listed.filter((trace) => trace.meta === name);
    const { marker, line } = own.find((trace) => trace.marker) ?? own[0];
    const glyph = marker ? GLYPHS[marker.symbol.replace("-open", "")][+marker.symbol.endsWith("-open")] : "╌╌";
    const click = ({ currentTarget: button }) => {
      const visible = button.getAttribute("aria-pressed") !== "true";
      button.setAttribute("aria-pressed", visible);
      Plotly.restyle(target, { visible }, own.map((trace) => traces.indexOf(trace)));
    };
    return element("button", { click, "aria-pressed": true }, element("span", { style: `color: ${(marker ?? line).color}` }, glyph), " ", short(name, 80));
  });
}

async function draw(target) {
  // Plotly takes a second to start, so the page and its table do not wait for it.
  $("#library")?.replaceWith(element("script", {}, $("#library").textContent));
  const { plot, peers, subject } = target.job;
  const { traces, layout } = { lines, bars, heat, trend }[plot.kind](plot, peers, subject);
  const base = {
    height: heightOf(plot, peers),
    font: { family: "system-ui, sans-serif", size: 11, color: colour("text") },
    paper_bgcolor: colour("panel"),
    plot_bgcolor: colour("panel"),
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("quiet"), font: { color: colour("text") }, align: "left" },
  };
  // Only the left margin follows its labels: two margins that both do can chase each other without end.
  layout.margin = { l: 10, r: 20, t: 10, b: 42, ...layout.margin };
  layout.yaxis.automargin = "left";
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };
  target.previousSibling.replaceChildren(...legend(target, traces));
  await Plotly.newPlot(target, traces, { ...base, ...layout }, config);
  target.on("plotly_click", ({ points: [point] }) => point.customdata != null && openCase(subject, subject.cases[point.customdata]));
}

// Each chart takes some 50 ms, so they are drawn one at a time, and only the first few before they are near.
const EAGER_CHARTS = 12;
const waiting = new Set();
const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) enqueue(target);
  },
  { rootMargin: "800px" },
);

function enqueue(target) {
  nearby.unobserve(target);
  if (!waiting.size) setTimeout(drawNext, 20);
  waiting.add(target);
}

function drawNext() {
  if (document.readyState !== "complete") return setTimeout(drawNext, 20);
  const distance = (target) => Math.abs(target.getBoundingClientRect().top - innerHeight / 3);
  const [target] = [...waiting].sort((a, b) => distance(a) - distance(b));
  waiting.delete(target);
  if (waiting.size) setTimeout(drawNext);
  if (target.isConnected) draw(target);
}

function canvas(plot, peers, subject) {
  const target = element("div", { class: "plot", style: `height: ${heightOf(plot, peers)}px` });
  target.job = { plot, peers, subject };
  nearby.observe(target);
  return element("div", {}, element("div", { class: "legend" }), target);
}

/** Plotly holds on to a chart until it is told to let go. */
function release(parent) {
  for (const target of parent.querySelectorAll(".plot")) {
    nearby.unobserve(target);
    window.Plotly?.purge(target);
  }
}

function refill(parent, ...children) {
  release(parent);
  parent.replaceChildren(...children);
}

addEventListener("beforeprint", () => document.querySelectorAll(".plot:empty").forEach(draw));
