// Shows the items of the page's listing that match the search box and the ticked verdicts.

/** Up to this many matching entries open by themselves. */
const MOST_OPENED = 8;

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 */
const all = (selector, within = document) => /** @type {T[]} */ ([...within.querySelectorAll(selector)]);

const form = /** @type {HTMLFormElement | null} */ (document.querySelector("form"));
const [searchBox, ...verdictBoxes] = /** @type {HTMLInputElement[]} */ (all("form input"));
const showAll = form?.querySelector("button");
const verdictWords = new Map(verdictBoxes.map((box) => [box.value, box.parentElement?.textContent?.replace(/\d/g, "").trim()]));

const groups = /** @type {HTMLDetailsElement[]} */ (all(".group")).map((element) => {
  const title = element.querySelector("b")?.textContent;
  const members = /** @type {HTMLDetailsElement[]} */ (all("[data-keywords]", element)).map((entry) => {
    const text = normalized(`${title} ${entry.firstElementChild?.firstElementChild?.textContent} ${entry.dataset.keywords}`);
    const elements = entry.dataset.verdict ? [entry] : all("tr[data-verdict]", entry);
    const items = elements.map((it) => {
      const { bytes, verdict = "" } = it.dataset;
      return { element: it, text: `${text} ${verdictWords.get(verdict)}`, bytes: Number(bytes), verdict };
    });
    return { element: entry, wasOpen: entry.open, items };
  });
  return { element, wasOpen: element.open, entries: members };
});
const entries = groups.flatMap((group) => group.entries);
const items = entries.flatMap((entry) => entry.items);
/**
 * Laying out more entries than this takes long enough to notice, so the rest wait for a button. A page with
 * thousands spends part of that time on hiding the others.
 */
const mostShown = entries.length > 1000 ? 50 : 100;

const findings = all(".finding").map((finding) => ({
  title: normalized(finding.querySelector("b")?.textContent ?? ""),
  anchors: finding.dataset.cases?.split(" ").map((position) => `c${position}`) ?? [],
}));

/** @param {(title: string) => boolean} isWanted */
const casesOfFindings = (isWanted) => {
  const anchors = new Set(findings.filter(({ title }) => isWanted(title)).flatMap((finding) => finding.anchors));
  return items.filter((item) => anchors.has(item.element.id));
};

/** A finding's title gives its cases. So does a part of it, where that matches nothing else. @param {string} query */
const matching = (query) => {
  const words = normalized(query);
  const tries = [
    () => casesOfFindings((title) => title === words),
    () => items.filter(parseQuery(query)),
    () => casesOfFindings((title) => ` ${title} `.includes(` ${words} `)),
  ];
  return tries.reduce((found, next) => (found.length ? found : next()), /** @type {typeof items} */ ([]));
};

/** A name such as node07 may be half typed. A value, as in `threads=1`, stays exact. @param {string} query */
const matchingInPart = (query) => {
  const words = normalized(query);
  return /[a-z]\d+$/.test(words) ? items.filter((item) => item.text.includes(words)) : [];
};

const tickedVerdicts = () => verdictBoxes.filter((box) => box.checked).map((box) => box.value);

/** Touches only what changes, since there can be thousands. @param {HTMLElement} element @param {boolean} isShown */
const show = (element, isShown) => {
  if (element.hidden === isShown) element.hidden = !isShown;
};

/** @param {HTMLDetailsElement} element @param {boolean} isOpen */
const unfold = (element, isOpen) => {
  if (element.open !== isOpen) element.open = isOpen;
};

const filter = (most = mostShown) => {
  if (!form || !showAll) return;
  const verdicts = tickedVerdicts();
  const isFiltered = normalized(searchBox.value) !== "" || verdicts.length > 0;
  const exact = matching(searchBox.value);
  const inPart = exact.length ? [] : matchingInPart(searchBox.value);
  const found = new Set([...exact, ...inPart].filter((item) => !verdicts.length || verdicts.includes(item.verdict)));
  const hits = entries.filter((entry) => entry.items.some((item) => found.has(item)));
  const shown = new Set(isFiltered ? hits.slice(0, most) : hits);
  for (const group of groups) {
    const hasAny = group.entries.some((entry) => shown.has(entry));
    show(group.element, hasAny);
    unfold(group.element, isFiltered ? hasAny : group.wasOpen);
    for (const entry of hasAny ? group.entries : []) {
      show(entry.element, shown.has(entry));
      if (!shown.has(entry)) continue;
      unfold(entry.element, isFiltered ? hits.length <= MOST_OPENED : entry.wasOpen);
      for (const item of entry.items) show(item.element, found.has(item));
    }
  }
  const listed = [...shown].flatMap((entry) => entry.items).filter((item) => found.has(item)).length;
  const rest = listed < found.size ? `, of which the first ${listed} are listed` : "";
  const lead = inPart.length ? "No exact match. A longer name is in " : "";
  all("output", form)[0].textContent = isFiltered ? `${lead}${found.size} of ${items.length} ${form.dataset.items}${rest}` : "";
  show(showAll, listed < found.size);
};

if (form) form.hidden = false;
form?.addEventListener("submit", (event) => event.preventDefault());
showAll?.addEventListener("click", () => {
  filter(Infinity);
  searchBox.focus();
});
