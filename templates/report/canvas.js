// Draws charts with Plotly, one at a time, as they come near the screen.

const HEIGHT = 270;
const TALL_HEIGHT = 460;
const BAR_HEIGHT = 20;
const NAMED_BAR_HEIGHT = 34; // with its name above it

function heightOf(plot, peers) {
  if (plot.kind !== "bars") return plot.tall || plot.grid?.rows.length > 12 ? TALL_HEIGHT : HEIGHT;
  return 50 + (narrow.matches ? NAMED_BAR_HEIGHT : BAR_HEIGHT) * Math.max(3, new Set(peers.flatMap((peer) => peer.lines[0].x)).size);
}

/** Returns a legend as text of the page, where long names wrap. Plotly's own would shrink the chart. */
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
  const { plot, peers, subject } = target.job;
  const { traces, layout } = { lines, bars, heat, trend }[plot.kind](plot, peers, subject);
  target.style.height = `${heightOf(plot, peers)}px`;
  const base = {
    height: heightOf(plot, peers),
    dragmode: narrow.matches ? false : "zoom", // a finger must be able to scroll past a chart
    font: { family: "system-ui, sans-serif", size: 11, color: colour("text") },
    paper_bgcolor: colour("panel"),
    plot_bgcolor: colour("panel"),
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("quiet"), font: { color: colour("text") }, align: "left" },
  };
  // Only the left margin follows its labels: two margins that both do can chase each other without end.
  layout.margin = { l: 10, r: 20, t: 10, b: 42, ...layout.margin };
  layout.yaxis.automargin ??= "left";
  const config = { responsive: true, displaylogo: false, displayModeBar: narrow.matches ? false : "hover", modeBarButtons: [["resetScale2d", "toImage"]] };
  target.previousSibling.replaceChildren(...legend(target, traces));
  await Plotly.newPlot(target, traces, { ...base, ...layout }, config);
  target.on("plotly_click", ({ points: [point] }) => point.customdata != null && follow(caseLink(subject, subject.cases[point.customdata])));
}

// Each chart takes some 50 ms, so they are drawn one at a time, and only the first few before they are near.
const EAGER_CHARTS = 2;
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
  if (!window.Plotly || !waiting.size) return; // the page calls again once Plotly has loaded
  const distance = (target) => Math.abs(target.getBoundingClientRect().top - innerHeight / 3);
  const [target] = [...waiting].sort((a, b) => distance(a) - distance(b));
  waiting.delete(target);
  // The pause lets the browser paint this chart, and answer the reader.
  if (waiting.size) requestAnimationFrame(() => setTimeout(drawNext, 20));
  if (target.isConnected) draw(target);
}

function canvas(plot, peers, subject) {
  const target = element("div", { class: "plot", style: `height: ${heightOf(plot, peers)}px` });
  target.job = { plot, peers, subject };
  nearby.observe(target);
  return element("div", {}, element("div", { class: "legend" }), target);
}

/** Frees the charts within an element. Plotly keeps them until they are purged. */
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

const redraw = () => document.querySelectorAll(".plot").forEach((target) => nearby.observe(target));

narrow.addEventListener("change", redraw);
addEventListener("beforeprint", () => document.querySelectorAll(".plot:empty").forEach(draw));
