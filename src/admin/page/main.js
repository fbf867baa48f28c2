// @ts-check
// The live parts of the page, and keeping all of it fresh.
/// <reference path="period.js" />
/// <reference path="questions.js" />
/* global $, count, duration, clock, dateTime, pill, small, button, bare, show, offer, table, api, outcome */
/* global drawBanner, drawState, drawPeriod, drawRobots */

/**
 * @typedef {{subject: {kind: string, mode: string, address: string}, rule: string, until: string}} Ban
 * @typedef {{version: string, modes: string[], sample: boolean, actions: string[], totals_kept: number, decisions_kept: number,
 *   shields: Shield[], people_now: People & {seconds: number},
 *   recent: Entry[], ban_count: number, bans: Ban[], sources: {name: string, state: string, detail: string}[]}} Overview
 */

const REFRESH_MS = 2000;
const HOUR = 3600, DAY = 86_400;
/** @type {[number, string][]} */
const SPANS = [[600, "10 minutes"], [HOUR, "hour"], [6 * HOUR, "6 hours"], [DAY, "24 hours"], [7 * DAY, "7 days"], [30 * DAY, "30 days"], [90 * DAY, "90 days"]];
/** The most that figures from the history are kept before they are asked for again. */
const MAX_AGE_MS = 60_000;
const MAX_BAN_ROWS = 600;

/** @type {?Overview} */
let overview = null;
/** @type {RobotsFile[]} */
let files = [];
/** The last answer from the history, and the states at that time. @type {?{seconds: number, at: number, states: string, period: Period}} */
let past = null;
let answeredAt = 0, refreshes = 0;
/** A ban keeps its row until the filter changes, even once it is over, so that no other moves under a click. @type {Map<string, Ban>} */
const banRows = new Map();

/** @param {Overview} data */
function drawSpans(data) {
  const kept = data.totals_kept, asked = Number(new URLSearchParams(location.search).get("period"));
  const chosen = Math.min(asked || (data.sample ? SPANS[0][0] : HOUR), kept);
  /** @type {[number, string]} */
  const longest = SPANS.find(([seconds]) => seconds === kept) ?? [kept, duration(kept * 1000)];
  const spans = [...SPANS.filter(([seconds]) => seconds < kept), longest];
  show("span", kept, () => spans.map(([seconds, name]) => new Option(`last ${name}`, String(seconds), false, seconds === chosen)));
  $("span").hidden = !kept;
  $("no-history").hidden = !!kept;
  $("s-why").hidden = !data.decisions_kept;
}

/** @param {Overview} data */
function drawRecent(data) {
  if ($("only").children.length === 1) $("only").append(...data.actions.map((name) => new Option(name)));
  const words = $("filter").value.toLowerCase().split(/\s+/).map(bare), only = $("only").value;
  /** @param {string} text */
  const matches = (text) => words.every((word) => text.includes(word));
  const entries = data.recent.filter((entry) => (!only || entry.action === only) && matches(Object.values(entry).join(" ").toLowerCase()));
  offer("recent", data.recent.length);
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
    const lift = () => isOver || api("unban", { address }).then(() => {
      banRows.forEach((ban) => ban.subject.address === address && (ban.until = ""));
      return refresh();
    }, complain);
    return Object.assign(button(isOver ? "Over" : "Unban", `Unban ${address}`, lift), { ariaDisabled: String(isOver) });
  };
  offer("bans", rows.length || $("ban-filter").value || document.activeElement === $("ban-filter"));
  $("ban-count").textContent = isWhole ? "" : `${count(total)} in all; search for the rest`;
  show("bans", [rows, !$("ban-filter").value], () => [table(
    "bans", ["Address.long", "Cause.long", "Until.wide", "Lift"],
    rows.map(({ subject, rule, until, isOver }) => [
      subject.address, [rule, small(subject.kind + (subject.mode === "observe" ? ", only observed" : ""))],
      { by: Date.parse(until) || 0, show: until && dateTime(until) }, unban(subject.address, isOver),
    ]),
    $("ban-filter").value ? "No ban matches." : "No address is banned.",
  )]);
}

function draw() {
  const data = overview;
  if (!data) return;
  $("mode").textContent = data.modes.map((mode) => (mode === "enforce" ? "enforcing" : "observing")).join(", ");
  $("mode").className = `pill ${data.modes.includes("observe") ? "attention" : "ok"}`;
  $("sample").hidden = !data.sample;
  $("trouble").hidden = !data.sources.some(({ state }) => state === "failing");
  if (past) {
    const age = maxAge(past.seconds) > 2 * REFRESH_MS ? `, as of ${clock(past.at)}` : "";
    drawPeriod(past.period, `${$("span").querySelector(`[value="${past.seconds}"]`)?.textContent}${age}`, data.actions);
  }
  drawRecent(data);
  drawBans(data);
  drawRobots(files, past?.period.violations ?? []);
  const rows = data.sources.map(({ name, state, detail }) => [pill(state === "notice" ? "attention" : state, state), [name, small(detail)]]);
  show("sources", data.sources, () => [table("sources", ["State", "Source.long"], rows)]);
}

/** @param {Error} error */
function complain(error) {
  drawBanner("dead", "Not answering", error.message, answeredAt ? `What follows is from ${dateTime(answeredAt)}.` : "");
}

/** A longer period changes more slowly and costs more, so it is asked for less often. @param {number} seconds */
const maxAge = (seconds) => Math.min(MAX_AGE_MS, (MAX_AGE_MS * seconds) / DAY);

/** A change of state does not wait for that. @param {Overview} data */
async function refreshPast({ shields }) {
  const seconds = Number($("span").value), states = shields.map(({ state }) => state).join();
  if (past?.seconds === seconds && past.states === states && Date.now() < past.at + maxAge(seconds)) return;
  try {
    const period = await api(`history?seconds=${seconds}`);
    if (seconds === Number($("span").value)) past = { seconds, at: Date.now(), states, period };
    $("past-error").hidden = true;
  } catch (error) {
    $("past-error").textContent = /** @type {Error} */ (error).message + (past ? ` The period's figures are from ${dateTime(past.at)}.` : "");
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
    drawState(data);
    drawSpans(data);
    if (data.totals_kept) await refreshPast(data);
    if (!holds()) draw();
  } catch (error) {
    complain(/** @type {Error} */ (error));
  }
}

for (const id of ["split", "only", "filter", "file"]) $(id).oninput = draw;
$("ban-filter").oninput = () => refresh();
$("span").oninput = () => {
  history.replaceState(null, "", `${location.pathname}?period=${$("span").value}${location.hash}`);
  refresh();
};
document.onvisibilitychange = () => $("live").checked && !document.hidden && refresh(false);
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;

(async function follow() {
  if (!overview || ($("live").checked && !document.hidden)) await refresh(false);
  else if (!$("live").checked) $("status").textContent = `paused since ${clock(answeredAt)}`;
  setTimeout(follow, REFRESH_MS);
})();
