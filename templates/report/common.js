// The page's data, and the helpers that build elements and word figures.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);
const narrow = matchMedia("(max-width: 800px)"); // as in style.css
/** The subject that is shown, and the one beside it. */
const view = { subject: null, other: null };

for (const subject of data.subjects) subject.byId = new Map(subject.cases.map((item) => [item.id, item]));

/** Builds an element. Strings among the children become text, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.flat(2).filter((child) => child || child === 0));
  return made;
}

const badge = (state) => element("span", { class: "state", "data-state": state }, state);
const slug = (name) => name.toLowerCase().replaceAll(" ", "-");
const short = (text, length) => (text.length > length ? `${text.slice(0, length / 2)}…${text.slice(1 - length / 2)}` : text);

/** Lets a long case id break between its parameters. */
const breakable = (text) => text.split(/(?<=[,/])/).flatMap((part) => [part, document.createElement("wbr")]);

/** Returns the attributes of a table row that answers to a click and to Enter. */
function pickable(key, act) {
  const keydown = (event) => event.key === "Enter" && event.target === event.currentTarget && act(event);
  return { class: "pick", tabindex: 0, "data-key": key, click: (event) => event.target.closest("a") || act(event), keydown };
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fourDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const isWhole = (size) => size >= 1000 || (size < 100 && Number.isInteger(size));
const figure = (value) => (value == null ? "" : (isWhole(Math.abs(value)) ? whole : fourDigits).format(value));
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** Returns the unit that suits figures of this size, and functions that convert and word them. */
function fitting(unit, size) {
  const { larger, step } = data.units;
  let divisor = 1;
  while (Object.hasOwn(larger, unit) && Math.abs(size) >= divisor * step) [unit, divisor] = [larger[unit], divisor * step];
  const of = (value) => (value == null ? null : value / divisor);
  return { unit, of, text: (value) => (value == null ? "" : `${figure(of(value))} ${unit}`.trim()) };
}

const quantity = (value, unit) => fitting(unit, value).text(value);

function change(percent) {
  if (percent == null) return "";
  const size = Math.abs(percent).toFixed(1);
  return size === "0.0" ? "0.0%" : `${size}% ${percent > 0 ? "better" : "worse"}`;
}

function size(bytes) {
  const base = bytes % 1000 === 0 && bytes % 1024 !== 0 ? 1000 : 1024;
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / Math.log2(base) + 1e-9)));
  const prefix = ["", "K", "M", "G", "T"][power] + (power && base === 1024 ? "i" : "");
  return `${Number((bytes / base ** power).toPrecision(4))} ${prefix}B`;
}

/** Returns the cells of a row. Each carries its column's name, which a phone shows in place of the heading. */
function cellsOf(columns, item) {
  return columns.map((column) => element("td", { class: column.figure ? "figure" : null, "data-label": column.name }, (column.cell ?? column.key)(item)));
}

/** Returns a table of items, without the columns that are empty throughout. */
function table(allColumns, items, attributesOf = () => ({})) {
  const columns = allColumns.filter((column) => items.some((item) => column.cell(item)));
  const headings = columns.map((column) => element("th", { class: column.figure ? "figure" : null }, column.name));
  const rows = items.map((item) => element("tr", attributesOf(item), cellsOf(columns, item)));
  return element("table", { class: "stack" }, element("thead", {}, element("tr", {}, headings)), element("tbody", {}, rows));
}
