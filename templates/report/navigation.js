// Links within the page, and the URL's fragment. That holds the view, as q=words&v=verdicts&at=anchor, so that
// a link shows its reader the same. Without script, a fragment is just an anchor.

/** @param {string} at */
const fragment = (at) => {
  const view = { q: searchBox?.value ?? "", v: tickedVerdicts().join(","), at };
  return view.q || view.v ? `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}` : `#${at}`;
};

/** @param {string} query @param {string[]} verdicts */
const setFilter = (query, verdicts) => {
  if (!searchBox || (searchBox.value === query && `${tickedVerdicts()}` === `${verdicts}`)) return;
  searchBox.value = query;
  for (const box of verdictBoxes) box.checked = verdicts.includes(box.value);
  filter();
};

/** Opens the folds around `target`, and moves the view and the focus there. @param {HTMLElement} target */
const reveal = (target) => {
  for (let fold = target.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
  document.querySelector(".current")?.classList.remove("current");
  const focused = /** @type {HTMLElement} */ (target.matches("details") ? target.firstElementChild : target);
  if (!focused.matches("a, summary")) focused.tabIndex = -1;
  focused.classList.toggle("current", !focused.matches("a"));
  focused.scrollIntoView({ block: focused.matches("tr, a") ? "center" : "start" });
  focused.focus({ preventScroll: true });
};

/** Links to the pages of earlier releases keep working. */
const FORMER_ANCHORS = new Map(Object.entries({ cases: "all", overview: "all", pairs: "links", threads: "methods" }));

/** The link that was followed from each entry of the browser's history. @type {HTMLElement[]} */
const origins = [];

const restore = () => {
  const text = location.hash.slice(1);
  const view = new URLSearchParams(text.includes("=") ? text : { at: text });
  setFilter(view.get("q") ?? "", view.get("v")?.split(",") ?? []);
  const isSearch = view.has("q") || view.has("v");
  const at = view.get("at") ?? (isSearch ? "all" : "");
  const target = origins[history.state?.origin] ?? document.getElementById(FORMER_ANCHORS.get(at) ?? at);
  if (target) reveal(target);
};

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a[href], [data-to]") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const at = link.getAttribute("data-to") ?? link.getAttribute("href")?.slice(1) ?? "";
  const target = document.getElementById(at);
  if (!target) return;
  event.preventDefault();
  history.replaceState({ origin: link instanceof HTMLElement ? origins.push(link) - 1 : undefined }, "");
  const verdict = link.getAttribute("data-verdict");
  if (verdict) setFilter("", [verdict]);
  // A link to something that the search hides clears the search.
  else if (target.closest("[hidden]")) setFilter("", []);
  history.pushState(null, "", fragment(at));
  reveal(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || !searchBox || event.target === searchBox) return;
  event.preventDefault();
  document.getElementById("all")?.scrollIntoView();
  searchBox.focus();
});

form?.addEventListener("input", () => {
  history.replaceState(null, "", fragment("all"));
  filter();
});
window.addEventListener("popstate", restore);
restore();
