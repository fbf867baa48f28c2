// @ts-check
// Elements, tables and requests. Clients' text only ever becomes text nodes: nothing here writes HTML.
/* exported $, count, percent, duration, clock, dateTime, sum, pill, small, remark, show, table, api, outcome */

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
const percent = (part, whole) => (part && part < whole / 200 ? "<1%" : `${Math.round((100 * part) / (whole || 1))}%`);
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

/** @type {(id: string, data: unknown, build: () => Child[]) => void} */
function show(id, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(id) === key) return;
  const focused = $(id).contains(document.activeElement) && document.activeElement?.getAttribute("aria-label");
  $(id).replaceChildren(...build());
  shown.set(id, key);
  if (focused) Array.from($(id).querySelectorAll("button")).find((button) => button.ariaLabel === focused)?.focus({ preventScroll: true });
}

/**
 * Columns are `Title` or `Title.classes`. With a name it can be sorted, and keeps its order when it is made again.
 * @type {(name: ?string, columns: string[], rows: Cell[][], empty: string) => HTMLElement}
 */
function table(name, columns, rows, empty) {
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
    const button = element("button", "", parts[column][0]);
    button.ariaLabel = `Sort by ${parts[column][0]}`;
    button.onclick = () => {
      const last = orders.get(name), first = typeof lines[0].keys[column] === "number" ? -1 : 1;
      orders.set(name, { column, sign: last?.column === column ? -last.sign : first });
      arrange();
    };
    head.replaceChildren(button);
  });
  arrange();
  return element("table", "", element("thead", "", element("tr", "", ...heads)), body);
}

/** @type {(path: string, body?: unknown) => Promise<any>} */
async function api(path, body) {
  // An explanation may wait for a crawler's range list.
  const options = body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(`${base}/api/${path}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
