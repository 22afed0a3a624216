// Fails unless each case of a report is found by its own id and by its own title: `node queries.mjs REPORT.json`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const script = readFileSync(new URL("../../templates/report/query.js", import.meta.url), "utf8");
const { parseQuery, normalized } = runInNewContext(`${script}; ({ parseQuery, normalized })`);

for (const { id, title, bytes } of JSON.parse(readFileSync(process.argv[2], "utf8")).cases) {
  const item = { text: normalized(`${title} ${id}`), bytes: bytes ?? Number.NaN };
  for (const query of [id, title]) assert.ok(parseQuery(query)(item), query);
}
