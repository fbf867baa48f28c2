// @ts-check
// The live parts of the page, and keeping all of it fresh.
/// <reference path="period.js" />
/// <reference path="questions.js" />
/* global $, count, duration, clock, dateTime, sum, element, pill, small, show, table, api, outcome, drawPeriod, livePeriod */

/**
 * @typedef {{subject: {kind: string, mode: string, address: string}, rule: string, until: string}} Ban
 * @typedef {{version: string, modes: string[], sample: boolean, actions: string[], totals_kept: number, decisions_kept: number,
 *   shields: {name: string, siege: boolean, strained: boolean, waiting: number}[], live: ?{ticks: Tick[], crawlers: Row[]},
 *   recent: Entry[], ban_count: number, bans: Ban[], sources: {name: string, state: string, detail: string}[]}} Overview
 * @typedef {{title: string, lines: string[], hits: Record<string, number>, notes: {line: number, message: string}[]}} RobotsFile
 */

const REFRESH_MS = 2000;
const HOUR = 3600, DAY = 86_400;
/** @type {[number, string][]} */
const SPANS = [[600, "10 minutes"], [HOUR, "hour"], [6 * HOUR, "6 hours"], [DAY, "24 hours"], [7 * DAY, "7 days"], [30 * DAY, "30 days"], [90 * DAY, "90 days"]];
const MAX_BAN_ROWS = 600;

/** @type {?Overview} */
let overview = null;
/** @type {RobotsFile[]} */
let files = [];
/** The last answer from the history. @type {?{seconds: number, at: number, period: Period}} */
let past = null;
let answeredAt = 0, refreshes = 0;
/** A ban keeps its row until the filter changes, even once it is over, so that no other moves under a click. @type {Map<string, Ban>} */
const banRows = new Map();

/** @type {(tone: string, title: string, detail: string) => void} */
function drawState(tone, title, detail) {
  $("state").className = tone;
  show("state", [title, detail], () => [element("b", "", title), element("span", "soft", detail)]);
  document.body.classList.toggle("stale", tone === "dead");
  document.title = `${title} · crawlgate`;
}

/** @param {Overview} data */
function drawShields({ shields, modes }) {
  const besieged = shields.filter(({ siege }) => siege), waiting = sum(shields.map(({ waiting }) => waiting));
  const strained = shields.some(({ strained }) => strained);
  const site = strained ? `The site is falling behind; ${count(waiting)} requests wait.` : "The site is keeping up.";
  const where = shields.length > 1 ? `At ${besieged.map(({ name }) => name).join(", ")}. ` : "";
  const observing = modes.includes("enforce") ? "" : " Observe mode holds nobody back.";
  if (besieged.length) drawState("failing", "Under siege", where + site + observing);
  else if (strained) drawState("attention", "Busy", site);
  else drawState("ok", "Calm", shields.length ? `No siege now. ${site}` : "The shield has seen no request.");
}

/** @param {Overview} data */
function drawSpans(data) {
  const kept = data.totals_kept || HOUR, chosen = Number($("span").value) || Math.min(data.sample ? SPANS[0][0] : HOUR, kept);
  /** @type {[number, string]} */
  const longest = SPANS.find(([seconds]) => seconds === kept) ?? [kept, duration(kept * 1000)];
  const spans = [...SPANS.filter(([seconds]) => seconds < kept), longest];
  show("span", kept, () => spans.map(([seconds, name]) => new Option(`last ${name}`, String(seconds), false, seconds === chosen)));
  document.querySelectorAll(".past").forEach((node) => node.toggleAttribute("hidden", !data.totals_kept));
  $("no-history").hidden = !!data.totals_kept;
  $("s-why").hidden = !data.decisions_kept;
}

/** @param {Overview} data */
function drawRecent(data) {
  if ($("only").children.length === 1) $("only").append(...data.actions.map((name) => new Option(name)));
  const wanted = $("filter").value.toLowerCase(), only = $("only").value;
  const entries = data.recent.filter((entry) => (!only || entry.action === only) && Object.values(entry).join(" ").toLowerCase().includes(wanted));
  show("recent", entries, () => [table(
    "recent", ["Time", "Action", "Reason.long", "Client.long", "Request.long"],
    entries.map((entry) => [
      { by: Date.parse(entry.time), show: clock(entry.time) },
      outcome(entry),
      [entry.reason, small(entry.reference ?? "")],
      [`${entry.crawler ? `${entry.crawler} (${entry.identity})` : entry.class} · ${entry.client ?? "no address"}`, small(entry.ua)],
      [`${entry.method} ${entry.path}`, small(entry.host)],
    ]),
    "No decision matches.",
  )]);
}

/** @param {Overview} data */
function drawBans({ bans, ban_count: total }) {
  const current = new Map(bans.map((ban) => [JSON.stringify(ban.subject), ban])), isWhole = total === bans.length;
  if (banRows.size > MAX_BAN_ROWS) banRows.clear();
  current.forEach((ban, key) => banRows.set(key, ban));
  // One that is missing from a part of the list may still be in force.
  const rows = [...banRows].map(([key, ban]) => ({ ...ban, isOver: !current.has(key) && (isWhole || !ban.until) }));
  /** @type {(address: string, isOver: boolean) => HTMLElement} */
  const unban = (address, isOver) => {
    const button = element("button", "", isOver ? "Over" : "Unban");
    button.ariaLabel = `Unban ${address}`;
    button.ariaDisabled = String(isOver);
    button.onclick = isOver ? null : () => api("unban", { address }).then(() => {
      banRows.forEach((ban) => ban.subject.address === address && (ban.until = ""));
      return refresh();
    }, complain);
    return button;
  };
  $("ban-count").textContent = isWhole ? "" : `${count(total)} in all; search for the rest`;
  show("bans", rows, () => [table(
    "bans", ["Address.long", "Cause.long", "Until.wide", "Lift"],
    rows.map(({ subject, rule, until, isOver }) => [
      subject.address, [rule, small(subject.kind + (subject.mode === "observe" ? ", only observed" : ""))],
      { by: Date.parse(until) || 0, show: until && dateTime(until) }, unban(subject.address, isOver),
    ]),
    $("ban-filter").value ? "No ban matches." : "No address is banned.",
  )]);
}

function drawRobots() {
  const chosen = $("file").value;
  show("file", files.map((file) => file.title), () => files.map(({ title }) => new Option(title, title, false, title === chosen)));
  $("file").hidden = !files.length;
  const file = files.find(({ title }) => title === $("file").value);
  show("robots", file ?? null, () => [table(
    "robots", ["Line.number", "Text.long code", "Refused.number"],
    (file?.lines ?? []).map((text, at) => [
      element("span", "soft", String(at + 1)),
      [text, ...(file?.notes ?? []).filter(({ line }) => line === at + 1).map(({ message }) => small(message, "warn"))],
      { by: file?.hits[at + 1] ?? 0, show: file?.hits[at + 1] ? count(file.hits[at + 1]) : "" },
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
  const seconds = data.live ? Number($("span").value) : past?.seconds;
  const period = data.live ? livePeriod(data.live, Number(seconds)) : past?.period;
  if (period) drawPeriod(period, $("span").querySelector(`[value="${seconds}"]`)?.textContent ?? "", data.actions);
  [drawRecent, drawBans, drawRobots].forEach((part) => part(data));
  const rows = data.sources.map(({ name, state, detail }) => [pill(state === "notice" ? "attention" : state, state), [name, small(detail)]]);
  show("sources", data.sources, () => [table("sources", ["State", "Source.long"], rows, "")]);
}

/** @param {Error} error */
function complain(error) {
  const since = answeredAt ? `What follows is from ${dateTime(answeredAt)}. ` : "";
  drawState("dead", "Not answering", `${since}The gate cannot be asked: ${error.message}`);
}

/** A longer period changes more slowly and costs more, so it is asked for less often: a day each minute. */
async function refreshPast() {
  const seconds = Number($("span").value), age = Math.min(600, seconds / 1440) * 1000;
  if (past?.seconds === seconds && Date.now() < past.at + age) return;
  try {
    const period = await api(`history?seconds=${seconds}`);
    if (seconds === Number($("span").value)) past = { seconds, at: Date.now(), period };
    $("past-error").hidden = true;
  } catch (error) {
    $("past-error").textContent = /** @type {Error} */ (error).message;
    $("past-error").hidden = false;
  }
}

/** Under the pointer, nothing above or in the bans may move unless the owner asked for it. */
const isHeld = () => matchMedia("(hover: hover)").matches && $("bans").matches(":hover");

async function refresh(isAsked = true) {
  const turn = ++refreshes, filter = $("ban-filter").value;
  try {
    /** @type {[Overview, RobotsFile[]]} */
    const [data, robots] = await Promise.all([api(`overview?ban=${encodeURIComponent(filter)}`), api("robots")]);
    if (turn !== refreshes) return;
    const holds = () => !isAsked && isHeld() && !document.body.classList.contains("stale");
    $("status").textContent = holds() ? "paused under the pointer" : `v${data.version}`;
    if (holds()) return;
    if ($("bans").dataset.filter !== filter) banRows.clear();
    $("bans").dataset.filter = filter;
    [overview, files, answeredAt] = [data, robots, Date.now()];
    drawShields(data);
    drawSpans(data);
    if (!data.live) await refreshPast();
    if (!holds()) draw();
  } catch (error) {
    complain(/** @type {Error} */ (error));
  }
}

for (const id of ["split", "only", "filter", "file"]) $(id).oninput = draw;
for (const id of ["span", "ban-filter"]) $(id).oninput = () => refresh();
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;

(async function follow() {
  if (!overview || ($("live").checked && !document.hidden)) await refresh(false);
  else if (!$("live").checked) $("status").textContent = `paused since ${clock(answeredAt)}`;
  setTimeout(follow, REFRESH_MS);
})();
