// Keeps what the page shows in its address, after the #. runner/exports/links.py writes such links too.
//
//   run, machine, device      the subject          beside, beside-device   the one next to it
//   case, metric              the open case        filter, status, sort    the table of cases
//   at                        a section            SECTION-filter, -sort, -all   another table

let address = new URLSearchParams();
const param = (name) => address.get(name) ?? "";

/** Returns the present address with some parameters changed. One that is null is removed. */
function linkTo(changes) {
  const next = new URLSearchParams(address);
  for (const [name, value] of Object.entries({ at: null, ...changes })) {
    if (value == null) next.delete(name);
    else next.set(name, value);
  }
  const encode = (text) => encodeURIComponent(text).replace(/%2F|%2C|%3D/g, decodeURIComponent);
  return `#${[...next].map((pair) => pair.map(encode).join("=")).join("&")}`;
}

const subjectParams = (subject, item) => ({ run: item?.run ?? subject.runs[0], machine: subject.machine, device: subject.devices[0] });
const besideParams = (other) => ({ beside: other?.runs[0] ?? "", "beside-device": other?.devices[0] });

/** Returns the link that opens a case, whatever the table is filtered by now. */
function caseLink(subject, item, metric) {
  const swapped = subject === view.other ? besideParams(view.subject) : {};
  return linkTo({ case: item.id, metric: metric?.key ?? metric?.title, ...subjectParams(subject, item), ...swapped, filter: null, status: null });
}

/** Returns a link to a case. `render` sets its target, which carries the rest of the address along. */
function caseAnchor(subject, item, metric, ...children) {
  return Object.assign(element("a", { class: "case" }, children), { address: () => caseLink(subject, item, metric) });
}

/** Returns the subject that fits the address best. The run that a link names may have left the report. */
function chosenSubject() {
  const fit = (subject) => {
    const item = subject.byId.get(param("case"));
    const run = subject.runs.includes(param("run"));
    const tests = [subject.machine === param("machine"), subject.devices.includes(param("device")), item, run, item && isTroubled(item)];
    // Which case is troubled only decides between the devices of the run that was named.
    return tests.slice(0, run || !param("run") ? 5 : 4).reduce((sum, holds, at) => sum + (holds ? 2 ** -at : 0), 0);
  };
  return data.subjects.reduce((best, subject) => (fit(subject) > fit(best) ? subject : best));
}

function chosenOther(subject) {
  if (!address.has("beside")) return data.subjects[subject.partner] ?? null;
  const ofRun = data.subjects.filter((other) => other !== subject && other.runs.includes(param("beside")));
  return ofRun.find((other) => other.devices.includes(param("beside-device"))) ?? (address.has("beside-device") ? null : ofRun[0]) ?? null;
}

/** Returns a sentence for each thing that the address asks for and this report lacks. */
function lacking() {
  const [run, id, beside] = ["run", "case", "beside"].map(param);
  const { subject, other } = view;
  return [
    id && !subject.byId.has(id) && `This report has no case ${id}${param("machine") && ` on ${param("machine")}`}.`,
    run && !subject.runs.includes(run) && `The link names run ${run}, but this is ${subject.label}. “runner report ${run}” shows that run.`,
    beside && !other && `Run ${beside} is not in this report, so nothing is shown beside.`,
  ].filter(Boolean);
}

function readAddress() {
  address = new URLSearchParams(location.hash.slice(1));
  render();
}

/** Changes the address and the page. The control that was used keeps its focus and its place on the screen. */
function update(changes, control, { replace = false } = {}) {
  const [key, top] = [control?.dataset.key, control?.getBoundingClientRect().top];
  history[replace ? "replaceState" : "pushState"]("seen", "", linkTo(changes));
  readAddress();
  const again = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  again?.focus({ preventScroll: true });
  if (again) scrollBy(0, again.getBoundingClientRect().top - top);
}

/** Scrolls to the section or the case that the address names, and moves the focus there. */
function reveal() {
  const section = document.getElementById(param("at"));
  const isAboutCases = ["case", "filter", "status", "sort"].some(param) || lacking().length > 0;
  const target = section ?? $("#table [aria-expanded=true]") ?? (isAboutCases && $("#cases"));
  if (!target) return;
  if (!target.hasAttribute("tabindex")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function follow(link) {
  history[link === location.hash ? "replaceState" : "pushState"]("seen", "", link);
  readAddress();
  reveal();
}

function wireAddress() {
  // Back returns to a place that the browser remembers. An address that was typed or pasted has none yet.
  addEventListener("popstate", ({ state }) => (state ? readAddress() : follow(location.hash)));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link.getAttribute("href"));
  });
  history.replaceState("seen", "");
  readAddress();
  reveal();
}
