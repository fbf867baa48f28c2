// @ts-check
// The two forms: finding a stored decision, and explaining a request.
/// <reference path="widgets.js" />
/* global $, dateTime, element, remark, button, pasteable, bare, table, api, outcome */

/**
 * @typedef {{time: string, action: string, enforced: boolean, status: ?number, client: ?string, class: string, crawler: ?string,
 *   identity: string, method: string, host: string, path: string, ua: string, reason: string, reference: ?string}} Entry
 * @typedef {Entry & {remedy: ?{advice: string, lines: string}}} Decision
 */

/** What a browser sends with a page load, beside its name. */
const BROWSER_HEADERS = [
  "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
  `Accept-Language: ${navigator.language}`,
  "Accept-Encoding: gzip, deflate, br, zstd",
  "Upgrade-Insecure-Requests: 1",
  "Sec-Fetch-Dest: document",
  "Sec-Fetch-Mode: navigate",
  "Sec-Fetch-Site: none",
  "Sec-Fetch-User: ?1",
];

/** Shows the answer to the latest question, or its error. @type {(form: string, region: string, ask: () => Promise<Child[]>) => void} */
function answer(form, region, ask) {
  let asked = 0;
  $(form).onsubmit = async (event) => {
    event.preventDefault();
    const turn = ++asked, children = await ask().catch((error) => [element("p", "bad", error.message)]);
    if (turn === asked) $(region).replaceChildren(...children);
  };
}

/** @param {Decision} decision */
function describeDecision(decision) {
  const { time, reference, client, method, host, path, ua, reason, remedy } = decision;
  return element(
    "div", "decision",
    element("p", "", outcome(decision), " ", element("b", "", reason)),
    element("p", "", `${method} ${host}${path}`),
    remark([dateTime(time), reference, client, ua].filter(Boolean).join(" · ")),
    ...(remedy ? [element("p", "", remedy.advice), pasteable(remedy.lines, `the lines for ${reference}`)] : []),
  );
}

/** A button that lifts the bans on this address, if it has any. @type {(address: string) => Promise<Child[]>} */
async function offerUnban(address) {
  /** @type {{bans: {subject: {kind: string, mode: string}, rule: string, until: string}[]}} */
  const { bans } = await api(`overview?ban=${encodeURIComponent(address)}`);
  if (!bans.length) return [];
  const text = element("span", "", bans.map(({ subject: { kind, mode }, rule, until }) =>
    `${address} ${mode === "observe" ? "would be" : "is"} ${kind === "ban" ? "banned" : "marked"} until ${dateTime(until)}, by ${rule}.`).join(" "));
  const lift = button("Unban", `Lift the ban on ${address}`, async () => {
    text.textContent = await api("unban", { address }).then(() => `${address} is no longer banned.`, (error) => error.message);
  });
  return [element("p", "bar", lift, text)];
}

answer("search", "found", async () => {
  /** @type {{decisions: Decision[], remark: ?string, address: ?string}} */
  const found = await api(`find?text=${encodeURIComponent($("sought").value)}`);
  const address = found.address ?? found.decisions[0]?.client;
  return [...(address ? await offerUnban(address) : []), ...(found.remark ? [remark(found.remark)] : found.decisions.map(describeDecision))];
});

answer("ask", "answer", async () => {
  const lines = $("ask-headers").value.split("\n").filter((line) => line.trim());
  const headers = Object.fromEntries(lines.map((line) => {
    const colon = line.indexOf(":");
    if (colon < 1) throw new Error(`Write the header "${line}" as "Name: value".`);
    return [line.slice(0, colon), line.slice(colon + 1)];
  }));
  // Pasted headers may bring their own name.
  const ua = lines.some((line) => /^\s*user-agent\s*:/i.test(line)) ? null : $("ask-ua").value;
  const ip = bare($("ask-ip").value) || null, method = $("ask-method").value.trim().toUpperCase() || "GET";
  /** @type {Entry & {url: string, steps: {step: string, result: string}[]}} */
  const verdict = await api("explain", { ua, url: $("ask-url").value.trim(), ip, method, headers }).catch((error) => {
    throw /IP address syntax/.test(error.message) ? new Error(`"${ip}" is not an IP address, such as 203.0.113.9.`) : error;
  });
  return [
    element("p", "", outcome(verdict), ` ${verdict.reason}`),
    remark(`${method} ${verdict.url}${verdict.enforced ? "" : ", in observe mode: not carried out"}`),
    table(null, ["Step", "Result.long"], verdict.steps.map(({ step, result }) => [step, result])),
  ];
});

$("as-browser").onclick = () => {
  /** @type {{brands: {brand: string, version: string}[], mobile: boolean, platform: string} | undefined} */
  const hints = /** @type {any} */ (navigator).userAgentData;
  const hinted = hints ? [
    `Sec-CH-UA: ${hints.brands.map(({ brand, version }) => `"${brand}";v="${version}"`).join(", ")}`,
    `Sec-CH-UA-Mobile: ?${Number(hints.mobile)}`,
    `Sec-CH-UA-Platform: "${hints.platform}"`,
  ] : [];
  $("ask-ua").value = navigator.userAgent;
  $("ask-headers").value = [...BROWSER_HEADERS, ...hinted].join("\n");
};
