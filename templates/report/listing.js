// Filtering and sorting, which the table of cases and the tables of analyses share. `prefix` begins their parameters.

const collator = new Intl.Collator("en", { numeric: true });

/** Returns a test of whether a text has every word of the filter. A word matches whole, and * stands for any letters. */
function matcher(filter) {
  const patterns = filter.split(/\s+/).filter(Boolean).map((word) => {
    const source = word.split(/\*+/).map((part) => part.replace(/[\\^$.+?()[\]{}|/]/g, "\\$&")).join("\\S*");
    const start = /^\w/.test(word) ? String.raw`(?<![\w-]|\d\.)` : "";
    const end = /\w$/.test(word) ? String.raw`(?![\w-]|\.\d)` : "";
    return new RegExp(start + source + end, "i");
  });
  return (text) => patterns.every((pattern) => pattern.test(text));
}

/** Wires a filter's box. One edit is one step for Back, however many keys it takes. */
function wireFilter(box, prefix, more = {}) {
  let last = null;
  box.addEventListener("input", () => {
    update({ [`${prefix}filter`]: box.value || null, ...more }, box, { replace: last === location.hash });
    last = location.hash;
  });
  box.addEventListener("blur", () => (last = null));
}

function matchCount(found, all, noun) {
  const count = found === all ? `${whole.format(all)} ${noun}` : `${whole.format(found)} of ${whole.format(all)} ${noun}`;
  return found ? count : `${count}. The filter finds whole words; write gem* for those that begin so.`;
}

function sortOf(prefix, columns) {
  const name = param(`${prefix}sort`);
  return { column: columns.find((column) => column.key && column.name === name.replace(/^-/, "")), sign: name.startsWith("-") ? -1 : 1 };
}

/** Sorts as the address says, or else by `usual`. Rows with nothing in the column come last, either way. */
function sorted(prefix, columns, items, usual = () => 0) {
  const { column, sign } = sortOf(prefix, columns);
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : (column ? sign : 1) * compare(a, b));
  return items.map((item) => [(column?.key ?? usual)(item), item]).sort(([a], [b]) => order(a, b)).map(([, item]) => item);
}

function sortingRow(prefix, columns) {
  const { column: chosen, sign } = sortOf(prefix, columns);
  const headings = columns.map((column) => {
    const click = ({ currentTarget }) => update({ [`${prefix}sort`]: (column === chosen && sign > 0 ? "-" : "") + column.name }, currentTarget);
    const attributes = { class: column.figure ? "figure" : null, "aria-sort": column !== chosen ? null : sign > 0 ? "ascending" : "descending" };
    return element("th", attributes, column.key ? element("button", { click, "data-key": `${prefix}sort ${column.name}` }, column.name) : column.name);
  });
  return element("tr", { class: "sorting" }, headings);
}
