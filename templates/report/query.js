// What a search means. A query is sizes and words, and an item must match all of them.

/** @typedef {{ text: string, bytes: number }} Searchable The text is in lower case. With no size, bytes is NaN. */

const NUMBER = String.raw`(\d+(?:\.\d+)?)`;
const SIZE = String.raw`${NUMBER} ?(?:([kmgt])(?:i?b)?|b)(?![a-z\d_]|-[a-z])`;
/** The number of a device. In "to device 4 MiB" there is none. */
const ORDINAL = String.raw`(\d+)(?![\d.]| ?(?:[kmgt](?:i?b)?|b)\b)`;

/**
 * The least and the most bytes that a typed size stands for. Pages round sizes to three digits, so as many
 * digits stand for all that round to them.
 * @param {string} number
 * @param {string | undefined} prefix
 * @param {boolean} isExact
 * @returns {[number, number]}
 */
const bytesOf = (number, prefix, isExact = false) => {
  const unit = prefix ? 1024 ** ("kmgt".indexOf(prefix) + 1) : 1;
  const [whole, decimals = ""] = number.split(".");
  const slack = !isExact && prefix && whole.length + decimals.length >= 3 ? 0.5 / 10 ** decimals.length : 0;
  return [(Number(number) - slack) * unit, (Number(number) + slack) * unit];
};

/** @param {number} least @param {number} most */
const sizeWithin = (least, most) => (/** @type {Searchable} */ item) => item.bytes >= least && item.bytes <= most;

/**
 * Text that starts a word. A number in it must end where the item's does, and may lack leading zeros. A hyphen or
 * an underscore may be left out.
 * @param {string[]} spellings
 */
const spelled = (...spellings) => {
  const pattern = (/** @type {string} */ text) =>
    text.replace(/\d+|[a-z](?=[a-z])|[^a-z ]/g, (part) => {
      if (/\d/.test(part)) return `0*${part}`;
      if (/[a-z]/.test(part)) return `${part}[-_]?`;
      return "-_".includes(part) ? "[-_]" : `\\${part}`;
    }) + (/\d$/.test(text) ? "(?!\\d)" : "");
  const any = new RegExp(`(?<![a-z0-9])(?:${spellings.map(pattern).join("|")})`);
  return (/** @type {Searchable} */ item) => any.test(item.text);
};

/** What people type, and what ids and titles say for it. */
const SYNONYMS = [
  ["out[ -]of[ -]place", "place=out"],
  ["in[ -]?place", "place=in"],
  ["h2d|htod|host to device", "dir=h2d", "h2d", "upload", "host to device"],
  ["d2h|dtoh|device to host", "dir=d2h", "d2h", "download", "device to host"],
  ["p2p", "p2p", "peer_copy"],
];

/**
 * Each kind of term, in the order in which they are taken out of a query.
 * @type {(readonly [string, (found: string[]) => (item: Searchable) => boolean])[]}
 */
const TERMS = [
  [String.raw`\b(?:gpu ?)?(\d+) ?(?:->|→) ?(?:gpu ?)?(\d+)`, (it) => spelled(`src=${it[1]} dst=${it[2]}`, `gpu ${it[1]} → gpu ${it[2]}`)],
  [String.raw`\b(?:in)?to (?:gpu|device) ?${ORDINAL}`, (it) => spelled(`dst=${it[1]}`, `to gpu ${it[1]}`, it[0])],
  [String.raw`\b(?:from|out of) (?:gpu|device) ?${ORDINAL}`, (it) => spelled(`src=${it[1]}`, `from gpu ${it[1]}`, it[0])],
  [String.raw`(?<!\S)(gpu|device|cpu|root) ?${ORDINAL}(?!\S)`, (it) => spelled(`${it[1]} ${it[2]}`, it[0])],
  [String.raw`(?<!\S)offset \d+b?(?!\S)`, (it) => spelled(it[0])],
  [`(?<!\\S)${NUMBER} ?(?:([kmgt])(?:i?b)?|(b))? ?(?:to|\\.\\.|-|–) ?${SIZE}`, (it) =>
    sizeWithin(bytesOf(it[1], it[3] ? undefined : (it[2] ?? it[5]))[0], bytesOf(it[4], it[5])[1])],
  [`>(=?) ?${SIZE}`, (it) => sizeWithin(bytesOf(it[2], it[3], true)[0] + (it[1] ? 0 : 1), Infinity)],
  [`<(=?) ?${SIZE}`, (it) => sizeWithin(0, bytesOf(it[2], it[3], true)[0] - (it[1] ? 0 : 1))],
  [`\\bsize=${SIZE}`, (it) => sizeWithin(...bytesOf(it[1], it[2], true))],
  [`(?<!\\S)=?${SIZE}`, (it) => sizeWithin(...bytesOf(it[1], it[2]))],
  [String.raw`(?<!\S)(\d+) (thread|rank|gpu|node)s?(?!\S)`, (it) => spelled(`${it[1]} ${it[2]}`, `${it[2]}s=${it[1]}`)],
  [String.raw`(?<!\S)(?:size=)?(\d+)(?!\S)`, (it) => {
    const [inText, asSize] = [spelled(it[1]), sizeWithin(Number(it[1]), Number(it[1]))];
    return (item) => asSize(item) || (it[0] === it[1] && inText(item));
  }],
  ...SYNONYMS.map(([typed, ...said]) => /** @type {const} */ ([`(?<!\\S)(?:${typed})(?!\\S)`, () => spelled(...said)])),
  [String.raw`\S+`, (it) => spelled(it[0])],
];

/** @param {string} text */
const normalized = (text) => text.toLowerCase().replace(/[\s/*,;()'"]+/g, " ").trim();

/** @param {string} query */
const parseQuery = (query) => {
  /** @type {((item: Searchable) => boolean)[]} */
  const tests = [];
  let rest = normalized(query);
  for (const [pattern, test] of TERMS) {
    rest = rest.replace(new RegExp(pattern, "g"), (...found) => {
      tests.push(test(found));
      return " ";
    });
  }
  return (/** @type {Searchable} */ item) => tests.every((test) => test(item));
};
