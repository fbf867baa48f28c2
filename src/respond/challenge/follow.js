// @ts-check
(function () {
  const control = /** @type {HTMLElement} */ (document.getElementById("crawlgate"));
  const target = control.hasAttribute("action") ? "action" : "href";
  const url = control.getAttribute(target) + location.hash;
  const { wait, delay } = document.currentScript?.dataset ?? {};
  control.setAttribute(target, url);
  if (delay) setTimeout(() => location.replace(url), Number(delay) * 1000 - 300);
  else if (wait === undefined) location.replace(url);
})();
