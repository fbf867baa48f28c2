// @ts-check
// Elements, tables and requests. Clients' text only ever becomes text nodes: nothing here writes HTML.
/* exported $, count, percent, duration, clock, dateTime, sum, pill, small, remark, button, pasteable, bare, show, offer, table, api, outcome */

/**
 * @typedef {Node | string} Child
 * @typedef {Child | Child[] | {by: number, show: Child | Child[]}} Cell
 */

const TIMEOUT_MS = 5000;
const base = location.origin + location.pathname.replace(/\/$/, "");
/** What each region last showed, so that an unchanged one keeps its focus and selection. @type {Map<string, string>} */
const shown = new Map();
/** The column that each table is sorted by. @type {Map<string, {column: number, sign: number}>} */
const orders = new Map();

/** @param {string} id */
const $ = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {number} value */
const count = (value) => value.toLocaleString();
/** @type {(part: number, whole: number) => string} */
function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 1 ? "<1%" : share > 99 && share < 100 ? ">99%" : `${Math.round(share)}%`;
}
/** Without the spaces and punctuation that a paste brings along. @param {string} text */
const bare = (text) => text.replace(/^[\s"'`“”‘’<([,;]+|[\s"'`“”‘’>)\],;.!?]+$/g, "");
/** @param {number | string} time */
const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
/** @param {number | string} time */
const dateTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} milliseconds */
function duration(milliseconds) {
  /** @type {[number, string][]} */
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];
  const [size, name] = units.find(([size]) => milliseconds >= size) ?? [1, "ms"];
  return `${count(Number((milliseconds / size).toFixed(size > 1 ? 1 : 0)))}\u00a0${name}`;
}

/** @type {(tag: string, className: string, ...children: Child[]) => HTMLElement} */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @type {(tone: string, text?: string) => HTMLElement} */
const pill = (tone, text = tone) => element("span", `pill ${tone}`, text);
/** @type {(text: string, tone?: string) => HTMLElement} */
const small = (text, tone = "") => element("small", tone, text);
/** @param {string} text */
const remark = (text) => element("p", "soft", text);
/** @param {{action: string, enforced: boolean, status: ?number}} decision */
const outcome = ({ action, enforced, status }) => pill(action, `${enforced ? "" : "would "}${action} ${status ?? ""}`.trim());

/** The label is unique in its region, so that `show` finds it again. @type {(text: string, label: string, press: () => unknown, className?: string) => HTMLElement} */
const button = (text, label, press, className = "") => Object.assign(element("button", className, text), { ariaLabel: label, onclick: press });

/** Lines for the configuration. Without HTTPS there may be no clipboard, and they are only selected. @type {(lines: string, name: string) => HTMLElement} */
function pasteable(lines, name) {
  const text = element("pre", "", lines);
  return element("div", "pasteable", text, button("Copy", `Copy ${name}`, () => {
    getSelection()?.selectAllChildren(text);
    navigator.clipboard?.writeText(lines);
  }));
}

/** Redraws a region if its data has changed, and gives the focus back. @type {(id: string, data: unknown, build: () => Child[]) => void} */
function show(id, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(id) === key) return;
  /** @param {Element} node */
  const name = (node) => node.getAttribute("data-key") ?? node.ariaLabel;
  const active = document.activeElement, focused = active && active !== $(id) && $(id).contains(active) && name(active);
  $(id).replaceChildren(...build());
  shown.set(id, key);
  const controls = /** @type {HTMLElement[]} */ (Array.from($(id).querySelectorAll("button, summary")));
  if (focused) (controls.find((control) => name(control) === focused) ?? $(id)).focus({ preventScroll: true });
}

/** A section that has nothing to say is left out, with its link. @type {(id: string, hasContent: unknown) => void} */
function offer(id, hasContent) {
  document.querySelectorAll(`#s-${id}, nav [href="#s-${id}"]`).forEach((node) => node.toggleAttribute("hidden", !hasContent));
}

/**
 * Columns are `Title` or `Title.classes`. With a name it can be sorted, and keeps its order when it is made again.
 * @type {(name: ?string, columns: string[], rows: Cell[][], empty?: string) => HTMLElement}
 */
function table(name, columns, rows, empty = "") {
  if (!rows.length) return remark(empty);
  const parts = columns.map((column) => column.split("."));
  const heads = parts.map(([title, kind = ""]) => element("th", kind.replace(/long|code/g, ""), title));
  const lines = rows.map((row) => {
    const cells = row.map((cell) => (typeof cell === "object" && "by" in cell ? cell : { by: undefined, show: cell }));
    const nodes = cells.map((cell, at) => element("td", parts[at][1] ?? "", ...[cell.show].flat()));
    return { node: element("tr", "", ...nodes), keys: cells.map((cell, at) => cell.by ?? nodes[at].textContent ?? "") };
  });
  const body = element("tbody", "");
  const collator = new Intl.Collator(undefined, { numeric: true });
  /** @type {(a: string | number, b: string | number) => number} */
  const compare = (a, b) => (typeof a === "number" ? a - Number(b) : collator.compare(a, String(b)));
  const arrange = () => {
    const order = orders.get(name ?? "");
    if (order) lines.sort((a, b) => order.sign * compare(a.keys[order.column], b.keys[order.column]));
    heads.forEach((head, at) => (head.ariaSort = order?.column !== at ? null : order.sign > 0 ? "ascending" : "descending"));
    body.replaceChildren(...lines.map(({ node }) => node));
  };
  heads.forEach((head, column) => {
    if (!name) return;
    head.replaceChildren(button(parts[column][0], `Sort by ${parts[column][0]}`, () => {
      const last = orders.get(name), first = typeof lines[0].keys[column] === "number" ? -1 : 1;
      orders.set(name, { column, sign: last?.column === column ? -last.sign : first });
      arrange();
    }));
  });
  arrange();
  return element("table", "", element("thead", "", element("tr", "", ...heads)), body);
}

/** Its errors are sentences. @type {(path: string, body?: unknown) => Promise<any>} */
async function api(path, body) {
  // An explanation may wait for a crawler's range list.
  const options = body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(`${base}/api/${path}`, options).catch((error) => {
    throw new Error(error.name === "TimeoutError" ? `The gate gave no answer in ${duration(TIMEOUT_MS)}.` : "The gate cannot be reached.");
  });
  // A proxy in front may answer with a page of its own.
  const isOurs = response.headers.get("content-type")?.startsWith(response.ok ? "application/json" : "text/plain");
  if (isOurs && response.ok) return response.json();
  const text = (isOurs && (await response.text()).replace(/^\d{3} .*\n/, "").trim()) || `Something other than the gate answered, with status ${response.status}`;
  throw new Error(text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
}
