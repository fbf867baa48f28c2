// @ts-check
// The robots.txt in force, and who broke which of its lines in the chosen period.
/// <reference path="widgets.js" />
/* global $, count, sum, element, small, button, show, offer, table */
/* exported drawRobots, brokenLines */

/**
 * @typedef {{title: string, lines: string[], notes: {line: number, message: string}[]}} RobotsFile
 * @typedef {{name: string, line: number, text: string, requests: number}} Violation
 */

/** How many of a line's crawlers are named. */
const MAX_NAMES = 3;
/** @type {RobotsFile[]} */
let robotsFiles = [];
/** @type {Violation[]} */
let robotsViolations = [];
/** The one that the owner has followed from a crawler. @type {?Violation} */
let followed = null;

/** @param {string} line */
const directive = (line) => line.split("#")[0].trim();

/** An edit may have moved a line, so this finds the nearest that says the same, or 0. @type {(file: RobotsFile) => (violation: Violation) => number} */
function locator(file) {
  /** @type {Map<string, number[]>} */
  const numbers = new Map();
  file.lines.map(directive).forEach((text, at) => numbers.get(text)?.push(at + 1) ?? numbers.set(text, [at + 1]));
  return ({ line, text }) => numbers.get(directive(text))?.reduce((a, b) => (Math.abs(b - line) < Math.abs(a - line) ? b : a)) ?? 0;
}

/** @type {(files: RobotsFile[], violations: Violation[]) => void} */
function drawRobots(files, violations) {
  [robotsFiles, robotsViolations] = [files, violations];
  const chosen = $("file").value;
  show("file", files.map((file) => file.title), () => files.map(({ title }) => new Option(title, title, false, title === chosen)));
  const file = files.find(({ title }) => title === $("file").value);
  offer("robots", files.some(({ lines }) => lines.length));
  if (!file) return;
  show("robots", [file, violations, followed], () => {
    const locate = locator(file), places = violations.map(locate), marked = followed && locate(followed);
    const rows = file.lines.map((text, at) => {
      const own = violations.filter((_, index) => places[index] === at + 1), requests = sum(own.map(({ requests }) => requests));
      const names = [...new Set(own.map(({ name }) => name))], more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
      return [
        element("span", "soft", String(at + 1)),
        [
          marked === at + 1 ? element("mark", "", text) : text,
          ...file.notes.filter(({ line }) => line === at + 1).map(({ message }) => small(message, "warn")),
          ...(requests ? [small(`broken by ${names.slice(0, MAX_NAMES).join(", ")}${more}`)] : []),
        ],
        { by: requests, show: requests ? count(requests) : "" },
      ];
    });
    return [table("robots", ["Line.number", "Text.long code", `Refused${files.length > 1 ? ", on any host" : ""}.number`], rows, "This host has no robots.txt.")];
  });
}

/** Links from a crawler to the lines that it broke. @type {(name: string, violations: Violation[]) => HTMLElement[]} */
const brokenLines = (name, violations) => violations.filter((violation) => violation.name === name).map((violation) => {
  const text = `line ${violation.line}: ${directive(violation.text)}`;
  const link = button(`${text} (${count(violation.requests)})`, `${name} broke ${text}`, () => {
    const holders = robotsFiles.filter((file) => locator(file)(violation));
    if (!holders.length) return link.replaceChildren(`${text} is no longer in robots.txt`);
    if (!holders.some(({ title }) => title === $("file").value)) $("file").value = holders[0].title;
    followed = violation;
    drawRobots(robotsFiles, robotsViolations);
    $("robots").focus({ preventScroll: true });
    $("robots").querySelector("mark")?.scrollIntoView({ block: "center" });
  }, "link");
  return link;
});
