// @ts-check
(function () {
  const control = /** @type {HTMLElement} */ (document.getElementById("crawlgate"));
  if (control.dataset.started) return;
  control.dataset.started = "yes";
  const { wait, delay, moment, lost, kept, checked, file } = document.getElementById("crawlgate-script")?.dataset ?? {};
  /** @type {(heading: string, text: string) => void} */
  const say = (heading, text) => {
    const paragraph = document.getElementById("crawlgate-text"), title = paragraph?.previousElementSibling;
    document.title = heading;
    if (title && paragraph) [title.textContent, paragraph.textContent] = [heading, text];
  };
  // A download leaves this page where it is, and looks to a script like a slow site.
  const linger = () => setTimeout(() => {
    if (!checked || !file) return;
    if (control.tagName === "PROGRESS") control.style.display = "none";
    say(checked, file);
  }, 1500);
  /** @type {(url: string) => void} */
  const leave = (url) => {
    linger();
    location.replace(url + location.hash);
  };
  control.addEventListener("solved", (event) => leave(/** @type {CustomEvent} */ (event).detail));

  const target = control.hasAttribute("action") ? "action" : "href";
  let url = control.getAttribute(target);
  if (!url) return;
  if (moment && lost && kept) {
    // A browser that keeps this cookie has not refused ours.
    document.cookie = "crawlgate_test=1; SameSite=Lax";
    if (document.cookie.includes("crawlgate_test=")) {
      url = url.replace(/\.wait$/, kept);
      say(moment, lost);
    }
    document.cookie = "crawlgate_test=; SameSite=Lax; Max-Age=0";
  }
  control.setAttribute(target, url + location.hash);
  if (delay) setTimeout(leave, Number(delay) * 1000 - 300, url);
  else if (wait === undefined) leave(url);
  else control.addEventListener(target === "action" ? "submit" : "click", linger);
})();
