// @ts-check
// The first screen: the site's state, how people fare, and the sieges.
/// <reference path="widgets.js" />
/* global $, count, percent, duration, dateTime, sum, element, remark, pasteable, show, offer, table */
/* exported drawBanner, drawState, drawSieges */

/**
 * @typedef {{served: number, waited: number, challenged: number, turned_away: number, gone: number, failed: number,
 *   wait_ms?: ?number, estimated?: boolean}} People
 * @typedef {{name: string, state: "calm" | "busy" | "siege" | "down"}} Shield
 * @typedef {{requests: number} & Record<"url" | "network" | "ua", string>} Part
 * @typedef {{from: string, to: string, requests: number, stopped: number, observed: number, proven: boolean, takes: ?number, people: ?People,
 *   signature: {trait: string, share: number, usual: ?number}[], rule: ?{toml: string, meets_usual: ?number},
 *   urls: Part[], networks: Part[], agents: Part[]}} Siege
 */

/** The worst comes first. Each has its name, tone, title and meaning. */
const STATES = [
  ["down", "failing", "Down", "The site fails its usual traffic."],
  ["siege", "failing", "Under siege", "A swarm is proven."],
  ["busy", "attention", "Busy", "Traffic beyond the usual waits its turn. No swarm is proven."],
  ["calm", "ok", "Calm", ""],
];
/** A smaller part of a swarm tells nothing about it, and a smaller part of people is lost on any day. */
const TELLING = 0.05;

/** @type {(number: number, thing: string) => string} */
const plural = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;
/** @param {People} people */
const hurt = ({ turned_away, gone, failed }) => turned_away + gone + failed;
/** A challenge is no end, since whoever passes it asks again. @param {People} people */
const everyone = (people) => people.served + people.waited + hurt(people);

/** @type {(people: People, when: string) => string} */
function describePeople(people, when) {
  const all = everyone(people), { challenged, wait_ms: wait } = people;
  if (!all && !challenged) return `${when}, no person asked for a page.`;
  /** @type {[number, string][]} */
  const fates = [
    [people.served, "served"], [people.waited, "made to wait"],
    [people.turned_away, "turned away"], [people.gone, "gone before an answer"], [people.failed, "failed by the site"],
  ];
  const parts = fates.filter(([part]) => part).sort((a, b) => b[0] - a[0]).map(([part, fate]) => `${percent(part, all)} ${fate}`);
  return [
    all ? `${when}, of ${people.estimated ? "an estimated " : ""}${plural(all, "page load")} by people: ${parts.join(", ")}.` : `${when}, no person got a page.`,
    all && people.estimated && "Unproven bots may be among them.",
    challenged && `People met ${plural(challenged, "challenge")}.`,
    wait && `95% of waits were within ${duration(wait)}.`,
  ].filter(Boolean).join(" ");
}

/** @type {(tone: string, title: string, meaning: string, people?: string) => void} */
function drawBanner(tone, title, meaning, people = "") {
  $("state").className = tone;
  // Apart, so that a screen reader announces a new state but not each new count.
  show("verdict", [title, meaning], () => [element("b", "", title), element("span", "soft", meaning)]);
  show("people", people, () => [people]);
  document.body.classList.toggle("stale", tone === "dead");
  document.title = `${title} · crawlgate`;
}

/** @param {{shields: Shield[], modes: string[], people_now: People & {seconds: number}}} overview */
function drawState({ shields, modes, people_now: people }) {
  const all = everyone(people), span = people.seconds === 60 ? "minute" : duration(people.seconds * 1000);
  // With the shield off, only the answers tell.
  const states = shields.length ? shields.map(({ state }) => state) : [people.failed > all / 2 ? "down" : "calm"];
  const [state, tone, title, meaning] = STATES.find(([state]) => states.includes(state)) ?? STATES[3];
  const names = shields.filter((shield) => shield.state === state).map(({ name }) => name);
  const where = shields.length > 1 && meaning ? `At ${names.join(", ")}. ` : "";
  const observing = state === "siege" && !modes.includes("enforce") ? " Observe mode holds nobody back." : "";
  drawBanner(
    tone === "ok" && hurt(people) > TELLING * all ? "attention" : tone, title, where + meaning + observing,
    describePeople(people, `In the last ${span}`),
  );
}

/** Whether each siege is unfolded, by its start. @type {Map<string, boolean>} */
const unfolded = new Map();

/** @type {(siege: Siege, at: number) => HTMLElement} */
function describeSiege({ from, to, requests, stopped, observed, proven, takes, people, signature, rule, urls, networks, agents }, at) {
  /** @type {(title: string, label: "url" | "network" | "ua", parts: Part[]) => HTMLElement[]} */
  const list = (title, label, parts) => {
    // The parts also count people who were taken for the swarm until they passed.
    const whole = Math.max(requests, sum(parts.map((part) => part.requests)));
    const telling = parts.filter((part) => part.requests >= TELLING * whole && part[label] !== "(others)");
    return telling.length ? [table(null, [`${title}.long`, "Share.number"], telling.map((part) => [part[label], percent(part.requests, whole)]))] : [];
  };
  const done = takes ? `let through, and ${percent(takes, 1)} of what browsers take of the site`
    : observed ? `${count(observed)} would have been stopped, in observe mode`
    : `${percent(stopped, requests)} stopped, ${count(requests - stopped)} let through`;
  const summary = element(
    "summary", "", element("b", "", `${dateTime(from)}, for ${duration(Date.parse(to) - Date.parse(from))}`),
    ` · ${proven ? "a swarm" : "unusual traffic, not proven a swarm,"} of about ${count(requests)} requests: ${done}`,
  );
  summary.dataset.key = from;
  const lost = people && hurt(people);
  const harm = people ? [
    element("b", lost ? "bad" : "good", lost ? `People lost ${plural(lost, "page")}. ` : "No person is known to have lost a page. "),
    describePeople(people, "Meanwhile"),
  ] : ["Nothing is known of how people fared."];
  const traits = signature.map(({ trait, share, usual }) => [trait, percent(share, 1), usual === null ? "not known" : percent(usual, 1)]);
  const meets = rule?.meets_usual ?? null, risk = meets === null ? "Too few usual visitors were seen to say how many it would meet."
    : `It would meet about ${percent(meets, 1)} of usual visitors.`;
  const node = /** @type {HTMLDetailsElement} */ (element(
    "details", "", summary,
    element("p", "", ...harm),
    element(
      "div", "columns",
      ...(traits.length ? [table(null, ["Signature.long", "Share.number", "Usually.number"], traits)] : list("Names", "ua", agents)),
      ...list("Pages hit", "url", urls), ...list("Networks", "network", networks),
    ),
    ...(rule ? [remark(`This rule challenges that signature. ${risk}`), pasteable(rule.toml, `the rule of ${from}`)] : []),
  ));
  node.open = unfolded.get(from) ?? at === 0;
  node.ontoggle = () => unfolded.set(from, node.open);
  return node;
}

/** @param {Siege[]} all */
function drawSieges(all) {
  const sieges = all.filter(({ requests }) => requests);
  offer("sieges", sieges.length);
  show("sieges", sieges, () => sieges.map(describeSiege));
}
