// Prints the seconds that a page takes to open, and the most that a search takes: `node speed.mjs FILE QUERY…`.
// Each time runs until the next frame is drawn, and is the median of three visits.

import { launch, visit } from "./reader.mjs";

const [file, ...queries] = process.argv.slice(2);

/** @param {import("./reader.mjs").Page} page */
const measure = (page) =>
  page.evaluate(async (queries) => {
    const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    await drawn();
    const opening = performance.now();
    const box = /** @type {HTMLInputElement} */ (document.querySelector("[type=search]"));
    box.scrollIntoView();
    let slowest = 0;
    // Every start of a query is searched for, as when it is typed. Then the box is cleared.
    for (const text of queries.flatMap((query) => [...query].map((_, end) => query.slice(0, end + 1)).concat(""))) {
      const began = performance.now();
      box.value = text;
      box.dispatchEvent(new Event("input", { bubbles: true }));
      await drawn();
      slowest = Math.max(slowest, performance.now() - began);
    }
    return [opening, slowest];
  }, queries);

const browser = await launch();
/** @type {number[][]} */
const visits = [];
for (let count = 0; count < 3; count++) visits.push(await visit(browser, file, { width: 1280 }, measure));
await browser.close();
const median = (/** @type {number} */ figure) => visits.map((it) => it[figure]).sort((a, b) => a - b)[1];
console.log([0, 1].map((figure) => (median(figure) / 1000).toFixed(2)).join(" "));
