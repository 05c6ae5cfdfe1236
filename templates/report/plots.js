// Turns the plots of runner/reports/plots.py into Plotly's figures.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = () => colour("lines").split(/,\s*/);
/** Escapes text for Plotly, which reads tags and links in its labels. */
const plain = (text) => String(text).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Returns plots that are shown side by side, in one unit that suits their figures. */
function inFittingUnit(plots) {
  const known = plots.filter((plot) => plot?.y.unit);
  const figures = known.flatMap((plot) => plot.lines.flatMap((line) => line.y));
  return plots.map((plot) => {
    if (!known.includes(plot)) return plot;
    const { unit, of } = fitting(plot.y.unit, median(figures));
    const at = plot.y.title.lastIndexOf(plot.y.unit);
    const title = unit === plot.y.unit ? plot.y.title : at < 0 ? unit : plot.y.title.slice(0, at) + unit + plot.y.title.slice(at + plot.y.unit.length);
    return { ...plot, y: { ...plot.y, title }, lines: plot.lines.map((line) => ({ ...line, y: line.y.map(of) })) };
  });
}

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
    if (!ticks.length || place(value) - place(ticks.at(-1)) >= (place(high) - place(low)) / (narrow.matches ? 4.01 : 6.01)) ticks.push(value);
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
  const layout = { xaxis: { ...xaxis, ...bare }, yaxis, margin: { r: 56, b: 28 } };
  if (!narrow.matches) return { traces: [trace], layout };
  // On a phone, names beside the bars would take all their room, so each stands above its bar.
  const above = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: 6, showarrow: false, borderpad: 0 };
  layout.annotations = names.map((name, y) => ({ ...above, y, text: plain(short(name, 52)) }));
  layout.yaxis = { ...yaxis, showticklabels: false, range: [Math.max(3, names.length) - 0.6, -0.7] };
  layout.margin.l = 0;
  return { traces: [{ ...trace, ...(trace.type === "bar" && { width: 0.36 }) }], layout };
}

function heat(plot, peers) {
  const { rows, columns, values, row_title: rowTitle } = plot.grid;
  const known = peers.flatMap((peer) => peer.grid.values.flat()).filter((value) => value != null);
  const trace = {
    type: "heatmap",
    z: values,
    // From zero, or noise between healthy links would look like a fault.
    zmin: known.reduce((a, b) => Math.min(a, b), 0),
    zmax: known.reduce((a, b) => Math.max(a, b), 0),
    colorscale: "Cividis",
    colorbar: { title: { text: plain(short(plot.y.title, 30)), side: "right" }, thickness: 10, outlinewidth: 0 },
    text: values.map((row) => row.map(figure)),
    texttemplate: columns.length <= 8 ? "%{text}" : "",
    hovertext: values.map((row, r) => row.map((value, c) => `<b>${figure(value)}</b> ${plain(`${plot.y.title}, ${rowTitle} ${rows[r]}, ${plot.x.title} ${columns[c]}`)}`)),
    hoverinfo: "text",
    hoverongaps: false,
    xgap: 1,
    ygap: 1,
  };
  const ticks = (names) => {
    const tickvals = names.map((_, at) => at).filter((at) => at % Math.ceil(names.length / 16) === 0);
    return { tickvals, ticktext: tickvals.map((at) => plain(short(names[at], 16))), showgrid: false, zeroline: false };
  };
  const upright = ticks(columns).ticktext.join("").length > (narrow.matches ? 20 : 30);
  const xaxis = axis(plot.x.title, { ...ticks(columns), tickangle: upright ? 90 : 0 });
  const yaxis = axis(rowTitle, { ...ticks(rows), autorange: "reversed" });
  return { traces: [trace], layout: { xaxis, yaxis, margin: { r: 80, b: upright ? 120 : 42 } } };
}
