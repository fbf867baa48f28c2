// @ts-check
// The chosen period: its tiles, shares, chart, costs and sieges.
/// <reference path="widgets.js" />
/* global $, count, percent, duration, dateTime, sum, element, pill, small, remark, show, table */
/* exported drawPeriod, livePeriod */

/**
 * @typedef {{requests: number, stopped: number, site_us: number, verified: number, impostor: number}} Counts
 * @typedef {Counts & Record<"url" | "who" | "address" | "client" | "name" | "class" | "network" | "ua", string>} Row
 * @typedef {{from: string, to: string, requests: number, stopped: number, observed: number, actions: Record<string, number>,
 *   people_wait_p95_ms: ?number, urls: Row[], networks: Row[], agents: Row[]}} Siege
 * @typedef {{bar_seconds: number, bars: Record<string, Record<string, number[]>>}} Timeline
 * @typedef {{from: number, to: number, requests: number, stopped: number, observed: number, timeline: Timeline, crawlers: Row[],
 *   browsers?: number, who?: Record<string, Counts>, who_order?: string[], wait_ms?: ?number[], urls?: Row[], clients?: Row[],
 *   sieges?: Siege[], from_copies?: number}} Period
 * @typedef {{second: number, actions: number[], browsers: number, stopped: number, observed: number}} Tick
 */

const LIVE_BARS = 60;
const Plot = /** @type {any} */ (window).uPlot;
/** @type {any} */
let plot = null;
let plotted = "";

/** Without a history. Ticks are running totals. @type {(live: {ticks: Tick[], crawlers: Row[]}, seconds: number) => Period} */
function livePeriod({ ticks, crawlers }, seconds) {
  const last = ticks[ticks.length - 1], width = seconds / LIVE_BARS, from = last.second - seconds;
  const within = ticks.filter((tick) => tick.second >= from), first = within[0];
  /** @type {Timeline["bars"]} */
  const bars = {};
  within.slice(1).forEach((next, at) => {
    const tick = within[at], bar = (bars[tick.second - (tick.second % width)] ??= { actions: tick.actions.map(() => 0) });
    tick.actions.forEach((before, action) => (bar.actions[action] += next.actions[action] - before));
  });
  return {
    from, to: last.second, crawlers, timeline: { bar_seconds: width, bars },
    requests: sum(last.actions) - sum(first.actions), browsers: last.browsers - first.browsers,
    stopped: last.stopped - first.stopped, observed: last.observed - first.observed,
  };
}

/** @type {(period: Period, title: string) => void} */
function drawTiles({ requests, stopped, observed, browsers, wait_ms: wait, from_copies: copies }, title) {
  const tiles = [
    browsers !== undefined ? [percent(browsers, requests), "from browsers"]
      : wait ? [duration(wait[0]), `people wait for a page; 95% within ${duration(wait[1])}`]
      : ["–", "people wait for a page; none was timed"],
    [count(requests), "requests"],
    [count(stopped - observed), "refused or challenged"],
    ...(observed ? [[count(observed), "would have been, in observe mode"]] : []),
    ...(copies ? [[count(copies), "served from copies"]] : []),
  ];
  show("tiles", [tiles, title], () => tiles.map(([value, label]) => element("div", "tile", element("b", "", value), element("span", "", label), small(title, "soft"))));
}

/** @type {(period: Period, title: string) => void} */
function drawShares({ who = {}, who_order: names = [] }, title) {
  // Forward-auth never learns the site's time.
  const measure = Object.values(who).some((counts) => counts.site_us) ? "site_us" : "requests";
  const values = names.map((name) => who[name]?.[measure] ?? 0), whole = sum(values);
  $("shares-title").textContent = `${measure === "site_us" ? "The site's time" : "Requests"}, ${title}`;
  show("shares", values, () => [
    element("div", "shares", ...names.map((name, at) => {
      const part = element("span", name);
      part.style.width = `${(100 * values[at]) / (whole || 1)}%`;
      return part;
    })),
    element("div", "legend", ...names.map((name, at) => element("span", name, element("b", "", percent(values[at], whole)), ` ${name}`))),
  ]);
}

/** Stacked bars: each series is drawn up to its running sum, the tallest first. @type {(period: Period, actions: string[]) => void} */
function drawChart({ from, to, timeline: { bar_seconds: width, bars }, who_order: who }, actions) {
  const split = who ? $("split").value : "actions", names = split === "actions" ? actions : (who ?? []);
  const format = split === "site_us" ? (/** @type {number} */ value) => duration(value / 1000) : count;
  const start = from - (from % width);
  const times = Array.from({ length: Math.floor((to - start) / width) + 1 }, (_, at) => start + at * width);
  const columns = times.map((time) => bars[time]?.[split] ?? names.map(() => 0));
  const totals = names.map((_, kind) => sum(columns.map((column) => column[kind])));
  const kinds = names.map((_, kind) => kind).filter((kind) => totals[kind]);
  const data = [times.map((time) => time + width / 2), ...kinds.map((kind) => columns.map((column) => sum(column.slice(0, kind + 1)))).reverse()];
  /** @type {(at: ?number) => void} */
  const label = (at) => $("legend").replaceChildren(
    ...kinds.map((kind) => element("span", names[kind], `${names[kind]} ${format((columns[at ?? -1] ?? totals)[kind])}`)),
    small(at === null ? `each bar is ${duration(width * 1000)}` : `from ${dateTime(times[at] * 1000)}`, "soft"),
  );
  label(null);
  /** @type {(node: Element, name: string) => string} */
  const colour = (node, name) => getComputedStyle(node).getPropertyValue(name);
  const ink = colour(document.body, "--soft"), line = { stroke: colour(document.body, "--line"), width: 1 };
  const size = { width: $("chart").clientWidth, height: 200 }, key = JSON.stringify([split, kinds, ink, width]);
  if (key !== plotted) {
    plot?.destroy();
    plotted = key;
    const series = kinds.map((_, at) => ({ fill: colour($("legend").children[at], "--tone"), width: 0, points: { show: false }, paths: Plot.paths.bars({ size: [0.85, 60] }) }));
    /** @type {(plot: unknown, least: number, most: number) => number[]} */
    const across = (_, least, most) => [least - width / 2, most + width / 2];
    /** @type {(plot: unknown, least: number, most: number) => number[]} */
    const upwards = (_plot, _least, most) => [0, Math.max(4, most * 1.05)];
    /** @type {(plot: unknown, values: number[]) => string[]} */
    const marks = (_, values) => values.map(split === "site_us" ? format : (value) => value.toLocaleString([], { notation: "compact" }));
    /** @type {(plot: unknown, values: number[], axis: number, space: number, step: number) => string[]} */
    const moments = (_plot, values, _axis, _space, step) => values.map((time) => new Date(time * 1000).toLocaleString(
      [], step >= 86_400 ? { month: "short", day: "numeric" } : { weekday: step > 3 * 3600 ? "short" : undefined, hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
    ));
    plot = new Plot({
      ...size, series: [{}, ...series.reverse()], legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: { x: { range: across }, y: { range: upwards } },
      axes: [{ stroke: ink, grid: { show: false }, ticks: line, space: 80, size: 32, values: moments }, { stroke: ink, grid: line, ticks: { show: false }, size: 56, values: marks }],
    }, data, $("chart"));
  }
  plot.hooks.setCursor = [() => label(plot.cursor.idx ?? null)];
  plot.setSize(size);
  plot.setData(data);
}

/** @param {number} value */
const counted = (value) => ({ by: value, show: count(value) });

/** @param {Period} period */
function drawCosts({ who, urls = [], clients = [], crawlers }) {
  const whole = sum(Object.values(who ?? {}).map((counts) => counts.site_us));
  /** @param {Row} row */
  const time = ({ site_us }) => ({ by: site_us, show: [duration(site_us / 1000), small(percent(site_us, whole))] });
  const costs = ["Site's time.number", "Requests.number"];
  show("urls", [urls, whole], () => [table(
    "urls", ["Kind of URL.long", ...costs], urls.map((row) => [[row.url, small(row.who)], time(row), counted(row.requests)]), "No request in this period.",
  )]);
  show("clients", [clients, whole], () => [table(
    "clients", ["Client.long", ...costs], clients.map((row) => [[row.address, small(row.client)], time(row), counted(row.requests)]),
    "No program or crawler reached the site.",
  )]);
  $("crawlers-period").hidden = !!who;
  show("crawlers", [crawlers, whole], () => [table(
    "crawlers", ["Name.long", "Class.wide", ...costs.slice(who ? 0 : 1), "Refused.number", "Verified.number wide", "Impostors.number wide"],
    crawlers.map((row) => [
      [row.name, ...(row.impostor ? [small(`${count(row.impostor)} by impostors`, "narrow warn")] : [])], row.class ? pill(row.class) : "",
      ...(who ? [time(row)] : []), ...[row.requests, row.stopped, row.verified, row.impostor].map(counted),
    ]),
    "No crawler has called.",
  )]);
}

/** Whether each siege is unfolded, by its start. @type {Map<string, boolean>} */
const unfolded = new Map();

/** @type {(siege: Siege, at: number) => HTMLElement} */
function describeSiege(siege, at) {
  const { from, to, requests, stopped, observed, people_wait_p95_ms: wait } = siege;
  /** @type {(title: string, label: "url" | "network" | "ua", rows: Row[]) => HTMLElement} */
  const list = (title, label, rows) => table(
    `${from} ${label}`, [`${title}.long`, "Requests.number"], rows.map((row) => [row[label], counted(row.requests)]), `${title}: none kept.`,
  );
  const done = observed ? `${count(observed)} would have been stopped, in observe mode` : `${percent(stopped, requests)} stopped`;
  const node = /** @type {HTMLDetailsElement} */ (element(
    "details", "",
    element("summary", "", element("b", "", `${dateTime(from)}, for ${duration(Date.parse(to) - Date.parse(from))}`), ` · ${count(requests)} requests by the swarm, ${done}`),
    element(
      "p", "bar", "Of all requests:", ...Object.entries(siege.actions).map(([action, requests]) => pill(action, `${action} ${count(requests)}`)),
      wait === null ? "" : `95% of people's pages came within ${duration(wait)}.`,
    ),
    element("div", "columns", list("Target pages", "url", siege.urls), list("Networks", "network", siege.networks), list("Names", "ua", siege.agents)),
  ));
  node.open = unfolded.get(from) ?? at === 0;
  node.ontoggle = () => unfolded.set(from, node.open);
  return node;
}

/** @type {(period: Period, title: string, actions: string[]) => void} */
function drawPeriod(period, title, actions) {
  const sieges = period.sieges ?? [];
  drawTiles(period, title);
  drawShares(period, title);
  drawChart(period, actions);
  drawCosts(period);
  show("sieges", [sieges, title], () => (sieges.length ? sieges.map(describeSiege) : [remark(`None in the ${title}.`)]));
}
