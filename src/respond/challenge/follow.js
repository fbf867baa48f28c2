// @ts-check
(function () {
  const link = /** @type {HTMLElement} */ (document.getElementById("crawlgate"));
  const url = link.getAttribute("href") + location.hash;
  const { wait, delay } = document.currentScript?.dataset ?? {};
  link.setAttribute("href", url);
  if (delay) setTimeout(() => location.replace(url), Number(delay) * 1000 - 300);
  else if (wait === undefined) location.replace(url);
})();
