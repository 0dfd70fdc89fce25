// Time and memory in a line each, on the first screen.
import { h, section } from "page/dom.js";
import { bytes, duration, percent } from "page/format.js";
import { opLink } from "page/links.js";
import { poolName } from "page/memory-view.js";
import { data, opWithId, run, sequence, texts } from "page/model.js";

const { totals, pools } = data;
const MOST_NAMED = 3;

function time() {
  const top = sequence(0, Math.min(totals.length, MOST_NAMED)).map((row) =>
    h(
      "li",
      `${percent(totals.total[row] / run.time)} in `,
      h("span.name", texts[totals.name[row]]),
    ),
  );
  const title = h("a", { href: "#view=time" }, `Time: ${duration(run.time)}`);
  return run.time > 0 && section(title, h("ul.evidence", top));
}

function memory() {
  const largest = sequence(0, pools.length).sort((a, b) => pools.peak[b] - pools.peak[a]);
  const peaks = largest.slice(0, MOST_NAMED).map((pool) => {
    const op = opWithId(pools.peakOp[pool]);
    const when = op !== undefined && [", at ", opLink(op)];
    return h("li", `${bytes(pools.peak[pool])} of ${poolName(pool)}`, when);
  });
  const title = h("a", { href: "#view=memory" }, "Memory at its peak");
  return peaks.length > 0 && section(title, h("ul.evidence", peaks));
}

export function usageSummary() {
  const cards = [time(), memory()].filter(Boolean);
  return cards.length > 0 && h("div.pair", cards);
}
