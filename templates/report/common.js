const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);

/** Strings among the children become text, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

/** A long case id may go on to another line between its parameters. */
const breakable = (text) => text.split(/(?<=[,/])/).flatMap((part) => [part, document.createElement("wbr")]);

/** Makes a table row answer to the keyboard as it does to a click. */
function pickable(act) {
  return { class: "pick", tabindex: 0, click: act, keydown: (event) => event.key === "Enter" && act(event) };
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fourDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const isWhole = (size) => size >= 1000 || (size < 100 && Number.isInteger(size));
const figure = (value) => (value == null ? "" : (isWhole(Math.abs(value)) ? whole : fourDigits).format(value));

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

/** A trend's figures, oldest first; NaN where a run has none. */
function trendValues(trend) {
  const bytes = Uint8Array.from(atob(trend.values), (character) => character.charCodeAt(0));
  return Array.from(new Float32Array(bytes.buffer));
}

function table(headings, rows, figures = []) {
  const cell = (tag) => (content, index) => element(tag, figures.includes(index) ? { class: "figure" } : {}, content);
  const body = rows.map((row) => element("tr", row.attributes ?? {}, (row.cells ?? row).map(cell("td"))));
  return element("table", {}, element("thead", {}, element("tr", {}, headings.map(cell("th")))), element("tbody", {}, body));
}
