// @ts-check
(function () {
  const control = /** @type {HTMLElement} */ (document.getElementById("crawlgate"));
  if (!control.hidden) return;
  const next = control.dataset.next ?? "";
  control.hidden = false;

  // SHA-256 by hand, since browsers offer theirs only over HTTPS.
  const start = new Int32Array(8), rounds = new Int32Array(64), w = new Int32Array(64);
  for (let n = 2, found = 0; found < 64; n++) {
    let divisor = 2;
    while (n % divisor) divisor++;
    if (divisor < n) continue;
    start[found] = (Math.sqrt(n) % 1) * 2 ** 32;
    rounds[found++] = (Math.cbrt(n) % 1) * 2 ** 32;
  }
  /** @type {(x: number, n: number) => number} */
  const turn = (x, n) => (x >>> n) | (x << (32 - n));

  /** The first word of the hash. @type {(text: string) => number} */
  const hash = (text) => {
    const state = start.slice(), blocks = ((text.length + 8) >> 6) + 1;
    for (let block = 0; block < blocks; block++) {
      w.fill(0, 0, 16);
      for (let i = 0, at = block * 64; i < 64 && at <= text.length; i++, at++)
        w[i >> 2] |= (at < text.length ? text.charCodeAt(at) : 128) << (24 - 8 * (i & 3));
      if (block === blocks - 1) w[15] = text.length * 8;
      let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
      for (let i = 0; i < 64; i++) {
        if (i > 15) {
          const x = w[i - 15], y = w[i - 2];
          w[i] = w[i - 16] + (turn(x, 7) ^ turn(x, 18) ^ (x >>> 3)) + w[i - 7] + (turn(y, 17) ^ turn(y, 19) ^ (y >>> 10));
        }
        const t = (h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g)) + rounds[i] + w[i]) | 0;
        const u = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g; g = f; f = e; e = (d + t) | 0; d = c; c = b; b = a; a = (t + u) | 0;
      }
      state[0] += a; state[1] += b; state[2] += c; state[3] += d; state[4] += e; state[5] += f; state[6] += g; state[7] += h;
    }
    return state[0];
  };

  const ticket = next.slice(next.lastIndexOf("=") + 1), bits = Number(control.dataset.bits);
  let counter = 0;
  (function search() {
    for (const pause = Date.now() + 100; counter % 512 || Date.now() < pause; counter++)
      if (Math.clz32(hash(ticket + "." + counter)) >= bits)
        return void control.dispatchEvent(new CustomEvent("solved", { detail: next + "." + counter }));
    setTimeout(search);
  })();
})();
