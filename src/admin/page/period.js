// @ts-check
// The chosen period, from the history: its tiles, shares, chart and costs.
/// <reference path="state.js" />
/// <reference path="robots.js" />
/* global $, count, percent, duration, dateTime, sum, element, pill, small, show, offer, table, drawSieges, brokenLines */
/* exported drawPeriod */

/**
 * @typedef {{requests: number, stopped: number, site_us: number, verified: number, impostor: number}} Counts
 * @typedef {Counts & Record<"url" | "who" | "address" | "client" | "name" | "class", string>} Row
 * @typedef {{bar_seconds: number, bars: Record<string, Record<string, number[]>>}} Timeline
 * @typedef {{from: number, to: number, requests: number, stopped: number, observed: number, timeline: Timeline, crawlers: Row[],
 *   who: Record<string, Counts>, who_order: string[], wait_ms: ?number[], urls: Row[], clients: Row[], violations: Violation[],
 *   sieges: Siege[], from_copies: number}} Period
 */

const Plot = /** @type {any} */ (window).uPlot;
/** @type {any} */
let plot = null;
let plotted = "";

/** @type {(period: Period, title: string) => void} */
function drawTiles({ requests, stopped, observed, wait_ms: wait, from_copies: copies }, title) {
  const tiles = [
    [count(requests), "requests"],
    ...(stopped > observed ? [[count(stopped - observed), "refused or challenged"]] : []),
    ...(observed ? [[count(observed), "would have been stopped, in observe mode"]] : []),
    ...(copies ? [[count(copies), "served from copies"]] : []),
    ...(wait ? [[duration(wait[0]), `people's median wait for a page; 95% within ${duration(wait[1])}`]] : []),
  ];
  show("tiles", [tiles, title], () => tiles.map(([value, label]) => element("div", "tile", element("b", "", value), element("span", "", label), small(title, "soft"))));
}

/** @type {(period: Period, title: string) => void} */
function drawShares({ who, who_order: order }, title) {
  // Forward-auth never learns the site's time.
  const measure = Object.values(who).some((counts) => counts.site_us) ? "site_us" : "requests";
  const names = order.filter((name) => who[name]?.[measure]);
  const values = names.map((name) => who[name][measure]), whole = sum(values);
  $("shares-title").textContent = `${measure === "site_us" ? "The site's time" : "Requests"}, ${title}${who.unproven ? " (estimates; unproven browsers may be a crowd or a swarm)" : who.swarms ? " (people and swarms are estimates)" : ""}`;
  show("shares", [names, values], () => [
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
  const split = $("split").value, names = split === "actions" ? actions : who;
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
function drawCosts({ who, urls, clients, crawlers, violations }) {
  const whole = sum(Object.values(who).map((counts) => counts.site_us));
  /** @param {Row} row */
  const time = ({ site_us }) => ({ by: site_us, show: [duration(site_us / 1000), small(percent(site_us, whole))] });
  const costs = ["Site's time.number", "Requests.number"];
  show("urls", [urls, whole], () => [table(
    "urls", ["Kind of URL.long", ...costs], urls.map((row) => [[row.url, small(row.who)], time(row), counted(row.requests)]),
  )]);
  show("clients", [clients, whole], () => [table(
    "clients", ["Client.long", ...costs], clients.map((row) => [row.address ? [row.address, small(row.client)] : row.client, time(row), counted(row.requests)]),
  )]);
  show("crawlers", [crawlers, violations, whole], () => [table(
    "crawlers", ["Name.long", "Class.wide", ...costs, "Refused.number", "Verified.number wide", "Impostors.number wide"],
    crawlers.map((row) => [
      [row.name, ...(row.impostor ? [small(`${count(row.impostor)} by impostors`, "narrow warn")] : []), ...brokenLines(row.name, violations)],
      row.class ? pill(row.class) : "", time(row), ...[row.requests, row.stopped, row.verified, row.impostor].map(counted),
    ]),
  )]);
}

/** @type {(period: Period, title: string, actions: string[]) => void} */
function drawPeriod(period, title, actions) {
  for (const id of ["shares", "chart"]) offer(id, period.requests);
  for (const id of /** @type {const} */ (["urls", "clients", "crawlers"])) offer(id, period[id].length);
  drawSieges(period.sieges);
  drawTiles(period, title);
  drawShares(period, title);
  if (period.requests) drawChart(period, actions);
  drawCosts(period);
}
