// @ts-check
// Clients' text only ever becomes text nodes: nothing here writes HTML.
"use strict";

/**
 * @typedef {{second: number, classes: number[], actions: number[]}} Tick
 * @typedef {{identities: number[], refused: number, violations: number, last_second: number}} Counts
 * @typedef {{name: string, class: string, operator: ?string, counts: Counts}} Crawler
 * @typedef {{time: string, action: string, enforced: boolean, status: ?number, client: ?string, class: string,
 *   crawler: ?string, identity: string, method: string, host: string, path: string, ua: string, reason: string}} Entry
 * @typedef {{subject: {kind: string, mode: string, address: string}, rule: string, until: string}} Ban
 * @typedef {{version: string, modes: string[], sample: boolean, classes: string[], actions: string[], history: Tick[],
 *   crawlers: Crawler[], recent: Entry[], ban_count: number, bans: Ban[],
 *   sources: {name: string, state: string, detail: string}[]}} Overview
 * @typedef {{title: string, lines: string[], hits: Record<string, number>, notes: {line: number, message: string}[]}} RobotsFile
 * @typedef {Node | string} Child
 */

const BARS = 60;
const base = location.origin + location.pathname.replace(/\/$/, "");
/** @type {?Overview} */
let overview = null;
/** @type {RobotsFile[]} */
let files = [];
/** What each region last showed, so that an unchanged one keeps its focus and selection. @type {Map<string, string>} */
const shown = new Map();

/** @param {string} id */
const $ = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {number} value */
const count = (value) => value.toLocaleString();
/** @param {number | string} time */
const clock = (time) => new Date(time).toLocaleTimeString([], { hour12: false });
/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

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

/** Columns are `Title` or `Title.class`. @type {(columns: string[], rows: (Child | Child[])[][], empty: string) => HTMLElement} */
function table(columns, rows, empty) {
  if (!rows.length) return element("p", "soft", empty);
  const parts = columns.map((column) => column.split("."));
  const head = element("tr", "", ...parts.map(([title, kind]) => element("th", kind === "number" ? kind : "", title)));
  const body = rows.map((row) => element("tr", "", ...row.map((cell, at) => element("td", parts[at][1] ?? "", ...[cell].flat()))));
  return element("table", "", element("thead", "", head), element("tbody", "", ...body));
}

/** @type {(id: string, data: unknown, build: () => Child[]) => void} */
function show(id, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(id) !== key) $(id).replaceChildren(...build());
  shown.set(id, key);
}

/** @type {(path: string, body?: unknown) => Promise<any>} */
async function api(path, body) {
  const response = await fetch(`${base}/api/${path}`, body ? { method: "POST", body: JSON.stringify(body) } : {});
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Ticks are running totals, so a bar is the sum of their differences. @type {(data: Overview, split: "classes" | "actions") => number[][]} */
function bars(data, split) {
  const width = Number($("span").value) / BARS, last = Math.floor(data.history[data.history.length - 1].second / width);
  const result = Array.from({ length: BARS }, () => data[split].map(() => 0));
  data.history.slice(1).forEach((next, at) => {
    const tick = data.history[at], bar = result[BARS - 1 - last + Math.floor(tick.second / width)];
    bar?.forEach((_, kind) => (bar[kind] += next[split][kind] - tick[split][kind]));
  });
  return result;
}

/** @param {Overview} data */
function drawTraffic(data) {
  const split = $("split").value === "classes" ? "classes" : "actions";
  const columns = bars(data, split), peak = Math.max(1, ...columns.map(sum)), span = Number($("span").value);
  $("chart").replaceChildren(...columns.flatMap((column, at) => {
    let top = 100;
    return column.flatMap((value, kind) => {
      if (!value) return [];
      const height = (value / peak) * 100, rect = document.createElementNS("http://www.w3.org/2000/svg", "rect");
      const attributes = { x: at * 10 + 1, y: (top -= height), width: 8, height, class: data[split][kind] };
      for (const [name, text] of Object.entries(attributes)) rect.setAttribute(name, String(text));
      rect.appendChild(document.createElementNS(rect.namespaceURI, "title")).textContent = `${data[split][kind]}: ${count(value)}`;
      return [rect];
    });
  }));
  const now = data.history[data.history.length - 1].second;
  $("peak").textContent = `peak: ${count(peak)} requests in ${span / BARS} s`;
  $("axis").replaceChildren(...[span, span / 2, 0].map((ago) => element("span", "", clock((now - ago) * 1000))));

  /** @type {(split: "classes" | "actions", ...names: string[]) => number} */
  const total = (split, ...names) => sum(bars(data, split).flatMap((bar) => bar.filter((_, kind) => names.includes(data[split][kind]))));
  const present = data[split].filter((name) => total(split, name));
  $("legend").replaceChildren(...present.map((name) => element("span", name, `${name} ${count(total(split, name))}`)));
  const all = total("actions", ...data.actions), observing = !data.modes.includes("enforce");
  /** @type {[string, string][]} */
  const tiles = [
    [count(all), "requests"],
    [`${Math.round((100 * total("classes", "browser")) / (all || 1))}%`, "from browsers"],
    [count(total("actions", "block", "limit", "withhold")), observing ? "would be refused" : "refused"],
    [count(total("actions", "challenge")), observing ? "would be challenged" : "challenged"],
  ];
  $("tiles").replaceChildren(...tiles.map(([value, label]) => element("div", "tile", element("b", "", value), element("span", "", label))));
}

/** @param {Overview} data */
function drawCrawlers(data) {
  const tones = [["good", "verified"], ["soft", "unverified"], ["bad", "impostor"]];
  /** @param {number[]} counts */
  const identities = (counts) => counts.flatMap((value, at) => (value ? [element("span", tones[at][0], `${count(value)}\u00a0${tones[at][1]}  `)] : []));
  show("crawlers", data.crawlers, () => [table(
    ["Name.long", "Class", "Identity.long", "Requests.number", "Refused.number", "Violations.number", "Last seen.number"],
    data.crawlers.map(({ name, class: kind, operator, counts }) => [
      [name, element("span", "soft", operator ? `  ${operator}` : "")], pill(kind), identities(counts.identities),
      count(sum(counts.identities)), count(counts.refused), count(counts.violations), clock(counts.last_second * 1000),
    ]),
    "No crawler has called yet.",
  )]);
}

/** @param {Overview} data */
function drawRecent(data) {
  if ($("only").children.length === 1) $("only").append(...data.actions.map((name) => new Option(name)));
  const wanted = $("filter").value.toLowerCase(), only = $("only").value;
  const entries = data.recent.filter((entry) => (!only || entry.action === only) && Object.values(entry).join(" ").toLowerCase().includes(wanted));
  show("recent", entries, () => [table(
    ["Time", "Action", "Client.long", "Request.long", "Reason.long"],
    entries.map((entry) => [
      clock(entry.time),
      pill(entry.action, `${entry.enforced ? "" : "would "}${entry.action} ${entry.status ?? ""}`.trim()),
      [`${entry.crawler ? `${entry.crawler} (${entry.identity})` : entry.class} · ${entry.client ?? "no address"}`, small(entry.ua)],
      [`${entry.method} ${entry.path}`, small(entry.host)],
      entry.reason,
    ]),
    "No decision matches.",
  )]);
}

/** @param {Overview} data */
function drawBans(data) {
  /** @param {string} address */
  const unban = (address) => {
    const button = element("button", "", "Unban");
    button.setAttribute("aria-label", `Unban ${address}`);
    button.onclick = () => api("unban", { address }).then(refresh, complain).then(() => $("bans").focus());
    return button;
  };
  $("ban-count").textContent = data.ban_count > data.bans.length ? `${data.bans.length} of ${count(data.ban_count)}` : "";
  show("bans", data.bans, () => [table(
    ["Address.long", "Cause", "Until", "Lift"],
    data.bans.map(({ subject, rule, until }) => [
      subject.address, [rule, small(subject.kind + (subject.mode === "observe" ? ", only observed" : ""))],
      new Date(until).toLocaleString([], { hour12: false }), unban(subject.address),
    ]),
    "No address is banned.",
  )]);
}

function drawRobots() {
  const chosen = $("file").value;
  show("file", files.map((file) => file.title), () => files.map(({ title }) => new Option(title, title, false, title === chosen)));
  $("file").hidden = !files.length;
  const file = files.find(({ title }) => title === $("file").value);
  show("robots", file ?? null, () => [table(
    ["Line.number", "Text.long code", "Refused.number"],
    (file?.lines ?? []).map((text, at) => [
      element("span", "soft", String(at + 1)),
      [text, ...(file?.notes ?? []).filter(({ line }) => line === at + 1).map(({ message }) => small(message, "warn"))],
      file?.hits[at + 1] ? count(file.hits[at + 1]) : "",
    ]),
    file ? "The site has no robots.txt." : "It is fetched when it is first needed.",
  )]);
}

function draw() {
  const data = overview;
  if (!data) return;
  $("mode").textContent = data.modes.map((mode) => (mode === "enforce" ? "enforcing" : "observing")).join(", ");
  $("mode").className = `pill ${data.modes.includes("observe") ? "attention" : "ok"}`;
  $("sample").hidden = !data.sample;
  $("trouble").hidden = !data.sources.some(({ state }) => state === "failing");
  [drawTraffic, drawCrawlers, drawRecent, drawBans].forEach((part) => part(data));
  const rows = data.sources.map(({ name, state, detail }) => [pill(state === "notice" ? "attention" : state, state), [name, small(detail)]]);
  show("sources", data.sources, () => [table(["State", "Source.long"], rows, "")]);
  drawRobots();
}

function complain() {
  $("status").textContent = "the gate is not answering";
}

async function refresh() {
  try {
    [overview, files] = await Promise.all([api("overview"), api("robots")]);
    if ($("status").textContent !== `v${overview?.version}`) $("status").textContent = `v${overview?.version}`;
    draw();
  } catch {
    complain();
  }
}

$("ask").onsubmit = async (event) => {
  event.preventDefault();
  const lines = $("ask-headers").value.split("\n").filter((line) => line.includes(":"));
  const headers = Object.fromEntries(lines.map((line) => [line.slice(0, line.indexOf(":")), line.slice(line.indexOf(":") + 1)]));
  try {
    /** @type {Entry & {steps: {step: string, result: string}[]}} */
    const answer = await api("explain", { ua: $("ask-ua").value, url: $("ask-url").value, ip: $("ask-ip").value.trim() || null, headers });
    const verdict = element("p", "", pill(answer.action, `${answer.action} ${answer.status ?? ""}`.trim()), ` ${answer.reason}`);
    $("answer").replaceChildren(verdict, table(["Step", "Result.long"], answer.steps.map(({ step, result }) => [step, result]), ""));
  } catch (error) {
    $("answer").replaceChildren(element("p", "bad", /** @type {Error} */ (error).message));
  }
};
for (const id of ["split", "span", "only", "filter", "file"]) $(id).oninput = draw;

(async function follow() {
  if (!overview || ($("live").checked && !document.hidden)) await refresh();
  setTimeout(follow, 2000);
})();
