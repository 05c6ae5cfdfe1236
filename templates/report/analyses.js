// The tables that workloads add, such as the headroom and the speed-ups of relative_to.

const FEW_ROWS = 10;
let analysisUpdates = [];

/** Returns what a cell sorts by: the number that it starts with, as in "1.25x at m=4096", or else its text. */
function sortKey(text) {
  const number = /^[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?(?:([KMGT])iB)?/.exec(text);
  if (!number) return text || null;
  return parseFloat(number[0].replaceAll(",", "")) * 1024 ** (number[3] ? "KMGT".indexOf(number[3]) + 1 : 0);
}

function analysisCard(source, prefix) {
  const { subject } = view;
  const itemOf = (row) => subject.byId.get(row[source.headings.indexOf("case")]);
  const columns = source.headings.map((name, at) => ({
    name,
    figure: !source.words.includes(at),
    key: (row) => (name === "case" ? row[at] : sortKey(row[at])),
    cell: (row) => (name === "case" && itemOf(row) ? caseAnchor(subject, itemOf(row), null, breakable(row[at])) : row[at]),
  }));
  // A column named by one word, as a parameter's is, is also found as `size=4096`.
  const wordsOf = (cell, at) => (cell && /^\w+$/.test(source.headings[at]) ? `${source.headings[at]}=${cell}` : cell);
  const textOf = (row) => [...row.map(wordsOf), itemOf(row)?.words].join(" ");
  const box = element("input", { type: "search", placeholder: "Filter by words", "aria-label": `Filter ${source.title}` });
  const count = element("span", { class: "quiet", role: "status" });
  const holder = element("table", { class: "stack" });
  const more = element("button", { class: "more", click: () => update({ [`${prefix}all`]: "1" }) });
  wireFilter(box, prefix);
  analysisUpdates.push(() => {
    box.value = param(`${prefix}filter`);
    const matches = matcher(box.value);
    const rows = sorted(prefix, columns, source.rows.filter((row) => matches(textOf(row))));
    const shown = param(`${prefix}all`) ? rows : rows.slice(0, FEW_ROWS);
    const part = (tag, some) => element(tag, {}, some.map((row) => element("tr", {}, cellsOf(columns, row))));
    holder.replaceChildren(element("thead", {}, sortingRow(prefix, columns)), part("tbody", shown), part("tfoot", source.totals));
    count.textContent = matchCount(rows.length, source.rows.length, "rows");
    Object.assign(more, { hidden: shown === rows || rows.length <= FEW_ROWS, textContent: `Show all ${whole.format(rows.length)}` });
  });
  const notes = (texts) => texts.map((text) => text && element("p", { class: "quiet" }, text));
  const controls = source.rows.length > FEW_ROWS && element("div", { class: "controls" }, box, count);
  const body = [notes([source.caption]), controls, element("div", { class: "scroll" }, holder), more, notes(source.footnotes)];
  return element("article", { class: "panel wide" }, element("h3", {}, source.title), body);
}

/** Returns the cards of each section, by its name. */
function analysisCards() {
  analysisUpdates = [];
  const sections = new Map();
  for (const source of view.subject.tables) {
    const cards = sections.get(source.section) ?? [];
    sections.set(source.section, [...cards, analysisCard(source, `${slug(source.section)}${cards.length ? cards.length + 1 : ""}-`)]);
  }
  return sections;
}
