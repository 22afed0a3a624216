// What a reader does on each kind of page: `node scenarios.mjs SCENARIO FILE`. tests/cli/browser.rs makes the pages.

import assert from "node:assert/strict";
import { flaws, isInSight, launch, search, tabTo, unfold, violations, visit } from "./reader.mjs";

/** @typedef {import("./reader.mjs").Page} Page */

/** The text of one column's visible cells. @param {import("playwright-core").Locator} table @param {number} column */
const cells = (table, column) => table.locator(`tbody tr:visible > :nth-child(${column})`).allTextContents();

/** 300 cases, in which every pair into GPU 3 takes twice as long. @param {Page} page */
const findings = async (page) => {
  const finding = page.locator(".finding").first();
  assert.match(await page.getByRole("heading", { level: 1 }).innerText(), /^21 of 300 cases are slower, in 1 finding$/);
  assert.equal(await finding.locator("svg:visible").count(), 2);

  await tabTo(page, ".finding .fold > summary");
  await page.keyboard.press("Enter");
  assert.equal((await cells(finding.locator("table").first(), 2)).filter((it) => Number(it) > 40).length, 10);
  await tabTo(page, ".command button");
  await page.keyboard.press("Space");
  await finding.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), await finding.locator("pre").textContent());

  await finding.getByText("Its 21 cases").click();
  const link = finding.getByRole("link", { name: "Peer copies from GPU 5 to GPU 3, 16 MiB" });
  await link.click();
  const row = page.locator("tr:focus");
  assert.match((await row.textContent()) ?? "", /^16 MiBslower/);
  assert.ok(await isInSight(row));
  await page.goBack();
  assert.ok(await link.evaluate((it) => it === document.activeElement));
  assert.ok(await isInSight(link));
};

/** The same page. @param {Page} page */
const searching = async (page) => {
  const title = await page.locator(".finding b").first().innerText();
  const counts = {
    "4MiB": 78,
    "4 MiB": 78,
    "size=4MiB": 78,
    4194304: 78,
    "uploads 64m": 11,
    "threads=1": 12,
    "1 thread": 12,
    "11 threads downloads": 6,
    "4 KiB to 1 MiB": 66,
    "h2d >= 16M": 22,
    "<64K": 22,
    "into GPU 3": 21,
    "from GPU 3 4M..16M": 14,
    "*dir=d2h*threads=2/*": 6,
    "peer_copy/pattern=pair/src=1/dst=2/size=16MiB": 1,
    "every pair": 21,
    slower: 21,
    gpu3: 42,
    "0 → 3": 3,
    "1 to 4 MiB": 100,
    "16M-64M": 156,
    HtoD: 66,
    "host to device 4 MiB": 11,
    peercopy: 168,
    [title]: 21,
    "nothing(": 0,
  };
  for (const [query, count] of Object.entries(counts)) assert.equal(await search(page, query), `${count} of 300 cases`, query);

  await search(page, "");
  await page.getByRole("link", { name: "21 slower" }).click();
  await page.keyboard.press("/");
  await page.keyboard.type("src=0");
  assert.equal(await page.locator("form output").textContent(), "3 of 300 cases");
  assert.ok(await isInSight(page.locator("[data-keywords]:visible > summary")));
  await page.reload();
  assert.equal(await page.locator("form output").textContent(), "3 of 300 cases");

  const table = page.locator("[data-keywords]:visible table").first();
  await table.getByRole("button", { name: "Size" }).click();
  await page.keyboard.press("Enter");
  assert.deepEqual(await cells(table, 1), ["64 MiB", "16 MiB", "4 MiB"]);

  // A link to a case that the search hides must still lead there.
  await page.locator("#links").getByRole("link").first().click();
  assert.ok(await isInSight(page.locator("tr:focus")));
};

/** The head of that comparison by itself. @param {Page} page */
const dataSheet = async (page) => {
  assert.match(await page.locator("#odd").innerText(), /7 links into GPU 3: 2\d\.\d GB\/s where \d\d\.\d GB\/s is usual/);
  const row = page.locator("#links tbody tr").first();
  const colour = (/** @type {number} */ gpu) => row.locator("td").nth(gpu).locator("a").evaluate((it) => getComputedStyle(it).backgroundColor);
  assert.equal(await colour(1), await colour(2));
  assert.notEqual(await colour(2), await colour(3));
  await tabTo(page, ".tiles a");
  await page.keyboard.press("Enter");
  assert.ok(await isInSight(page.locator("tr:focus")));
  // A window that becomes narrow gets its cells' labels too.
  await page.setViewportSize({ width: 400, height: 900 });
  await page.locator('#peaks td[data-title="Peak rate"]').first().waitFor();
};

/** Twelve nodes with a limit, of which node10 has a slow link. @param {Page} page */
const fleet = async (page) => {
  await page.locator("#picture .alarm [data-to] circle").first().click();
  assert.match(await page.locator("summary:focus").innerText(), /^node10/);
  const fine = page.locator(".group", { hasText: "Nodes that are fine" });
  const names = () => fine.locator("[data-keywords]:visible > summary > :first-child").allTextContents();
  assert.deepEqual((await names()).slice(7), ["node8", "node9", "node11", "node12"]);
  await fine.getByRole("button", { name: "Node" }).first().dblclick();
  assert.deepEqual((await names()).slice(0, 2), ["node12", "node11"]);

  assert.equal(await search(page, "node1"), "1 of 12 nodes");
  assert.match((await cells(fine.locator("table:visible").first(), 2))[0], /^\d\d\.\d GB\/s$/);
  assert.equal(await search(page, "de11"), "No exact match. A longer name is in 1 of 12 nodes");
  assert.equal(await search(page, "5 -> 2"), "1 of 12 nodes");
  assert.equal(await search(page, "GPU 5"), "1 of 12 nodes");
};

/** 72 series over 16 commits, of which one steps by 8% at c9. @param {Page} page */
const history = async (page) => {
  await page.locator("#changes").getByRole("link", { name: /8(\.\d)?% more time/ }).click();
  const series = page.locator("details:has(> summary:focus)");
  const [readout, chart] = [page.locator("#t0 output"), page.locator("#t0 svg")];
  assert.equal(await series.getAttribute("id"), "t0");
  await tabTo(page, "[type=range]");
  await page.keyboard.press("ArrowLeft");
  assert.match(await readout.innerText(), /^[\d.]+ \S+ at c14, 2026-03-15 \d\d:\d\d UTC, on runner/);
  await chart.hover({ position: { x: 5, y: 60 } });
  assert.match(await readout.innerText(), / at c0, 2026-03-01/);
  await page.locator("#t0").getByText("Every point").click();
  await page.locator("#t0 table").waitFor();
  assert.equal((await cells(page.locator("#t0 table"), 3)).join(), [...Array(16).keys()].map((n) => `c${n}`).join());
  assert.equal(await search(page, "1 MiB"), "12 of 72 series");
};

/** @param {Page} page */
const sweep = async (page) => {
  await page.getByRole("navigation").getByRole("link", { name: "Winners" }).click();
  assert.ok(await isInSight(page.locator("#winners .finding > summary").first()));
  assert.ok(await page.locator("#winners .legend").first().getByText("the default").isVisible());
  assert.match((await search(page, "4 KiB")) ?? "", /^1 of \d+ cases$/);
};

/** 1,500 links, of which half are slower. @param {Page} page */
const many = async (page) => {
  assert.equal(await search(page, "1 MiB"), "1500 of 1500 cases, of which the first 50 are listed");
  await page.getByRole("button", { name: "Show all of them" }).click();
  assert.equal(await page.locator("[data-keywords]:not([hidden])").count(), 1500);
};

/** Without script, folds open and links lead to their targets. @param {Page} page */
const withoutScript = async (page) => {
  assert.equal(await page.locator("button:visible, input:visible").count(), 0);
  await page.getByRole("navigation").getByRole("link").last().click();
  const closed = page.locator("details:not([open]) > summary:visible");
  const before = await page.locator("details[open]").count();
  await closed.last().click();
  assert.equal(await page.locator("details[open]").count(), before + 1);
};

/** @type {Record<string, ((page: Page) => Promise<void>)[]>} */
const SCENARIOS = { comparison: [findings, searching], dataSheet: [dataSheet], fleet: [fleet], history: [history], sweep: [sweep], many: [many], any: [] };

const [name, file] = process.argv.slice(2);
const browser = await launch();
try {
  for (const width of [1280, 390]) {
    for (const scenario of SCENARIOS[name]) await visit(browser, file, { width }, scenario);
    if (name === "many") break;
    await visit(browser, file, { width }, async (page) => {
      await unfold(page);
      assert.deepEqual([...(await flaws(page)), ...(await violations(page))], [], `at ${width} px`);
    });
  }
  await visit(browser, file, { width: 1280, javaScriptEnabled: false }, withoutScript);
} finally {
  await browser.close();
}
