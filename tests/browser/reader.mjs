// Opens a page in Chromium, and checks what must hold for every page.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export const launch = () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
};

/**
 * Gives `use` the page in a window of its own, and fails if the page has an error, runs a dialog or loads anything.
 * @template T
 * @param {import("playwright-core").Browser} browser
 * @param {string} file
 * @param {{ width: number, javaScriptEnabled?: boolean }} window
 * @param {(page: Page) => Promise<T>} use
 */
export const visit = async (browser, file, { width, javaScriptEnabled = true }, use) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({ viewport: { width, height: 900 }, javaScriptEnabled, permissions });
  const [page, url] = [await context.newPage(), pathToFileURL(file).href];
  /** @type {string[]} */
  const problems = [];
  // Only a page that never answers may fail by time.
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("dialog", (dialog) => dialog.dismiss().then(() => problems.push(`a dialog: ${dialog.message()}`)));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(`it loads ${request.url()}`));
  await page.goto(url);
  const result = await use(page);
  await context.close();
  assert.deepEqual(problems, []);
  return result;
};

/** Opens the first two folds of every list of folds, which shows each kind of content. @param {Page} page */
export const unfold = (page) =>
  page.evaluate(async () => {
    for (const fold of document.querySelectorAll("details")) fold.open ||= fold.matches(":nth-of-type(-n + 2)");
    // The controls come with the toggle events.
    await new Promise((done) => setTimeout(() => requestAnimationFrame(done)));
  });

/** What is cut off, overlaps, lacks a label or leads nowhere. @param {Page} page */
export const flaws = (page) =>
  page.evaluate(() => {
    const visible = (/** @type {string} */ selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    const found = [];
    if (document.documentElement.scrollWidth > innerWidth) {
      const widest = visible("body *").find((it) => it.getBoundingClientRect().right > innerWidth && !it.closest(".grid"));
      found.push(`the page is wider than the window, at ${widest?.outerHTML.slice(0, 300)}`);
    }
    for (const link of document.querySelectorAll("a[href], [data-to]")) {
      const anchor = link.getAttribute("data-to") ?? link.getAttribute("href")?.slice(1) ?? "";
      if (!document.getElementById(anchor)) found.push(`#${anchor} leads nowhere`);
    }
    for (const cell of visible("td, th, summary, .entries summary > span")) {
      if (cell.scrollWidth > cell.clientWidth + 1) found.push(`"${cell.textContent}" is cut off`);
    }
    for (const grid of visible(".grid")) {
      if (grid.querySelectorAll("thead th").length <= 9 && grid.scrollWidth > grid.clientWidth) found.push(`${grid.ariaLabel} scrolls`);
    }
    for (const chart of visible("svg")) {
      const edge = chart.getBoundingClientRect();
      const labels = [...chart.querySelectorAll(".axes text")].map((it) => ({ text: it.textContent, box: it.getBoundingClientRect() }));
      if (labels.length < 5) found.push(`${chart.ariaLabel} lacks ticks or titles`);
      labels.forEach(({ text, box }, position) => {
        if (box.left < edge.left - 1 || box.right > edge.right + 1) found.push(`"${text}" runs off ${chart.ariaLabel}`);
        const overlaps = (/** @type {{ box: DOMRect }} */ { box: other }) =>
          box.left < other.right && other.left < box.right && box.top + 2 < other.bottom && other.top + 2 < box.bottom;
        if (labels.slice(0, position).some(overlaps)) found.push(`"${text}" overlaps another label of ${chart.ariaLabel}`);
      });
    }
    return found;
  });

/**
 * What axe-core finds, in light and in dark. This empties the closed folds, and keeps only two of a list's rows
 * that differ in nothing but their text.
 * @param {Page} page
 */
export const violations = async (page) => {
  // Axe takes milliseconds for each element, even to find that it is in a closed fold, which it skips.
  await page.evaluate(() => {
    for (const folded of document.querySelectorAll("details:not([open]) > :not(summary)")) folded.remove();
    for (const list of document.querySelectorAll("tbody, .entries")) {
      const seen = new Map();
      for (const row of list.querySelectorAll(":scope > tr, :scope > details:not([open])")) {
        const markup = row.outerHTML.replace(/>[^<]+</g, ">text<").replace(/ (id|href|data-[\w-]+)="[^"]*"/g, " $1");
        seen.set(markup, (seen.get(markup) ?? 0) + 1);
        if (seen.get(markup) > 2) row.remove();
      }
    }
  });
  await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    // Only colours differ in the dark.
    const options = { resultTypes: ["violations"], ...(colorScheme === "dark" && { runOnly: ["color-contrast", "link-in-text-block"] }) };
    const result = /** @type {axe.AxeResults} */ (await page.evaluate(`axe.run(${JSON.stringify(options)})`));
    found.push(...result.violations.map((it) => `${colorScheme}: ${it.id} in ${it.nodes[0].html}: ${it.nodes[0].failureSummary}`));
  }
  return found;
};

/** Presses Tab until the focus is on something that `selector` matches. @param {Page} page @param {string} selector */
export const tabTo = async (page, selector) => {
  for (let presses = 0; presses < 80; presses++) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((it) => document.activeElement?.matches(it), selector)) return;
  }
  assert.fail(`the keyboard does not reach ${selector}`);
};

/** Whether the element is within the window, and not behind the navigation. @param {import("playwright-core").Locator} it */
export const isInSight = (it) =>
  it.evaluate((element) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + width / 2, top + Math.min(height / 2, 10)));
  });

/** Types a query, and gives the line that counts its results. @param {Page} page @param {string} query */
export const search = async (page, query) => {
  await page.getByRole("searchbox").fill(query);
  return page.locator("form output").textContent();
};
