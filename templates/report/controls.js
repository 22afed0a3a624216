// The controls that need script: sorting, copying a command, and reading the points of a timeline.
// A fold gets them when it first opens, since a page can have thousands.

/** @param {string} tag @param {object} properties @param {(Node | string)[]} children */
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

/** @type {Record<string, number>} */
const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
const VERDICTS = ["failed", "missing", "slower", "accepted", "faster", "inconclusive", "not_comparable", "new", "unchanged", "skipped"];
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** A number for a figure or a verdict, and else the text. @param {Element} cell */
const sortKey = (cell) => {
  const text = cell.textContent?.trim() ?? "";
  const verdict = VERDICTS.indexOf(cell.querySelector(".tag")?.classList[1] ?? "");
  const figure = /^(?:\w+bw |±)?([+-]?\d+(?:\.\d+)?)(?:%| (\S+)|$)/.exec(text);
  if (verdict >= 0) return verdict;
  return figure && !cell.matches(".text") ? Number(figure[1]) * (UNITS[figure[2]] ?? 1) : text;
};

/**
 * The rows of a table's body, or a listing's entries, each with its cells. A selector would visit all their content.
 * @param {Element} list
 */
const rowsOf = (list) =>
  [...list.children]
    .filter((row) => row.matches("tr, details"))
    .map((row) => ({ row, cells: (row.matches("tr") ? row : row.children[0]).children }));

/** Where tables.css wraps the rows. */
const narrowWindow = matchMedia("(max-width: 700px)");

/** Gives each cell its column's title, which a narrow window shows. @param {Element} titles @param {Element} list */
const labelCells = (titles, list) => {
  const rows = rowsOf(list);
  [...titles.children].forEach((title, column) => {
    const text = title.textContent ?? "";
    if (!title.matches(".text:first-child")) for (const { cells } of rows) cells[column].setAttribute("data-title", text);
  });
};

/**
 * Labels the cells once that is needed. With several rows, each title becomes a button that sorts them. Empty
 * cells sort last.
 * @param {Element} titles
 * @param {Element} list
 */
const equipColumns = (titles, list) => {
  if (narrowWindow.matches) labelCells(titles, list);
  else narrowWindow.addEventListener("change", () => labelCells(titles, list), { once: true });
  const hasSeveralRows = list.children.length > (titles.parentElement === list ? 2 : 1);
  titles.classList.add(hasSeveralRows ? "sorts" : "repeated");
  if (!hasSeveralRows) return;
  [...titles.children].forEach((title, column) => {
    const button = element("button", { type: "button", className: "sort" }, ...title.childNodes);
    title.append(button);
    button.addEventListener("click", () => {
      const sign = button.dataset.order === "ascending" ? -1 : 1;
      for (const other of all(".sort", titles)) delete other.dataset.order;
      button.dataset.order = sign > 0 ? "ascending" : "descending";
      const keyed = rowsOf(list).map(({ row, cells }) => ({ row, key: sortKey(cells[column]) }));
      keyed.sort(({ key: a }, { key: b }) => {
        if (a === "" || b === "") return Number(a === "") - Number(b === "");
        return sign * (typeof a === "number" && typeof b === "number" ? a - b : naturally(`${a}`, `${b}`));
      });
      list.append(...keyed.map(({ row }) => row));
    });
  });
};

/** @param {HTMLElement} command */
const addCopyButton = (command) => {
  const button = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(command.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard.
      getSelection()?.selectAllChildren(command);
      button.textContent = "Now press Ctrl+C";
    }
  });
  button.addEventListener("blur", () => button.replaceChildren("Copy"));
  command.after(button);
};

/** Each point's number, value, commit, date and machine. @param {HTMLElement} values */
const pointsOf = (values) =>
  [...(values.textContent ?? "").matchAll(/#(\d+) ([\d.]+);/g)].map(([, number, value]) => {
    const cells = [...(document.getElementById(`r${number}`)?.children ?? [])].map((cell) => cell.textContent ?? "");
    return [number, `${value} ${values.dataset.unit}`.replace(/(\S+) (\w+bw)/, "$2 $1"), cells[1], cells[2], values.dataset.machine ?? cells[3]];
  });

/** Lets a reader point at a timeline, or step along it. @param {SVGPolylineElement} line */
const addReadout = (line) => {
  const [svg, figure] = [line.closest("svg"), line.closest("figure")];
  const values = line.closest("details")?.querySelector(".points");
  if (!svg || !figure || !(values instanceof HTMLElement)) return;
  const [points, places] = [pointsOf(values), [...line.points]];
  const last = points.length - 1;
  const slider = /** @type {HTMLInputElement} */ (element("input", { type: "range", max: last, ariaLabel: "Point of the chart" }));
  const readout = element("output", {});
  const cursor = document.createElementNS(svg.namespaceURI, "circle");
  /** @param {number} position */
  const pointAt = (position) => {
    const [number, value, commit, date, machine] = points[position];
    slider.valueAsNumber = position;
    readout.replaceChildren(element("b", {}, value), ` at ${commit}, ${date} UTC, on ${machine} (recording ${number})`);
    slider.ariaValueText = readout.textContent;
    const { x, y } = places[position];
    for (const [name, to] of Object.entries({ class: "cursor", r: 5, cx: x, cy: y })) cursor.setAttribute(name, `${to}`);
  };
  svg.addEventListener("pointermove", (event) => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM()?.inverse());
    const distances = places.map((place) => Math.abs(place.x - x));
    pointAt(distances.indexOf(Math.min(...distances)));
  });
  slider.addEventListener("input", () => pointAt(slider.valueAsNumber));
  svg.append(cursor);
  figure.append(slider, readout);
  pointAt(last);
};

/** @param {HTMLElement} values */
const tabulate = (values) => {
  /** @param {string} tag @param {string[]} cells */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell, column) => element(tag, { className: column === 2 || column === 4 ? "text" : "" }, cell)));
  const titles = row("th", ["Recording", "Value", "Commit", "Date (UTC)", "Machine"]);
  const body = element("tbody", {}, ...pointsOf(values).map((point) => row("td", point)));
  values.after(element("table", { className: "wide" }, element("thead", {}, titles), body));
  values.hidden = true;
  equip(values.parentElement ?? values);
};

/** @type {[string, (target: any) => void][]} */
const CONTROLS = [
  [":not(.grid) > table", (table) => equipColumns(table.rows[0], table.tBodies[0])],
  [".entries", (list) => equipColumns(list.children[0], list)],
  [".command pre", addCopyButton],
  [".timeline polyline", addReadout],
  [".points", tabulate],
];
const equipped = new WeakSet();

/** Adds the controls of all that can be seen within `parent`. @param {Element} parent */
const equip = (parent) => {
  for (const child of [...parent.children].filter((it) => !it.matches("summary, details:not([open])"))) {
    const control = CONTROLS.find(([selector]) => child.matches(selector))?.[1];
    if (control && !equipped.has(child)) {
      equipped.add(child);
      control(child);
    }
    if (!child.matches("table")) equip(child);
  }
};

document.addEventListener("toggle", ({ target }) => target instanceof HTMLDetailsElement && target.open && equip(target), true);
equip(document.body);
