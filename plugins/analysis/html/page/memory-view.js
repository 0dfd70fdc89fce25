// Memory: its use over the run, its peak, and where the buffers lie.
import { colour, facts, h, hint, legend, section, table } from "page/dom.js";
import { bytes, count, joined, whole } from "page/format.js";
import { opAddress, opLink } from "page/links.js";
import { bisect, children, data, opName, opWithId, ranks, sequence, texts } from "page/model.js";
import { fitText, plot, viewport } from "page/plot.js";
import { linearScale, roundTicks } from "page/scales.js";

const { pools, points, blocks } = data;
const pointsOf = children(pools.pointCount);
const blocksOf = children(pools.blockCount);
const MOST_AT_PEAK = 10;
const MOST_OPEN = 8;

const hex = (address) => `0x${address.toString(16)}`;
const withOp = (id, use) => (opWithId(id) === undefined ? undefined : use(opWithId(id)));

function eventLabels(pool) {
  const rows = pointsOf(pool);
  const stepAt = (event) =>
    points.step[rows[Math.max(bisect(rows.length, (i) => points.event[rows[i]] <= event) - 1, 0)]];
  const hasSteps = stepAt(0) !== stepAt(Infinity);
  const label = (event) => joined(`event ${whole(event)}`, hasSteps && `step ${stepAt(event)}`);
  return (frame) =>
    roundTicks(frame.from, frame.to, 7)
      .filter(Number.isInteger)
      .map((event) => [event, label(event)]);
}

function drawPeak(context, frame, pool) {
  context.fillStyle = colour("ink");
  context.fillRect(frame.x(pools.peakEvent[pool] + 0.5) - 0.5, 0, 1, frame.bottom);
}

function drawUse(context, frame, pool, rows) {
  const trace = (column) => {
    const path = new Path2D();
    path.moveTo(frame.x(0), frame.bottom);
    rows.forEach((row, i) => {
      path.lineTo(frame.x(i > 0 ? points.event[row] : 0), frame.y(column[row]));
      const next = i + 1 < rows.length ? points.event[row + 1] : pools.events[pool];
      path.lineTo(frame.x(next), frame.y(column[row]));
    });
    path.lineTo(frame.x(pools.events[pool]), frame.bottom);
    return path;
  };
  context.fillStyle = colour("span");
  context.fill(trace(points.reserved));
  context.fillStyle = colour("accent");
  context.fill(trace(points.used));
  drawPeak(context, frame, pool);
}

function useChart(pool, view) {
  const rows = pointsOf(pool);
  const reserved = Math.max(...rows.map((row) => points.reserved[row]));
  const chart = plot({
    view,
    label: "Memory in use",
    height: 170,
    length: rows.length,
    labels: eventLabels(pool),
    position: (item) => points.event[rows[item]] + 0.5,
    scale: linearScale(0, 1.05 * Math.max(pools.peak[pool], reserved, 4), 2),
    formatY: bytes,
    describe: (item) => {
      const row = rows[item];
      const held = points.reserved[row] > 0 && `${bytes(points.reserved[row])} reserved`;
      const when = [`step ${points.step[row]}`, withOp(points.op[row], opName)];
      return joined(`${bytes(points.used[row])} in use`, held, ...when);
    },
    address: (item) => withOp(points.op[rows[item]], opAddress),
    draw: (context, frame) => drawUse(context, frame, pool, rows),
  });
  const keys = legend([
    ["accent", "in use"],
    reserved > 0 && ["span", "reserved"],
    ["line.ink", "peak"],
  ]);
  return [h("div.heading", h("h3", "Use over time"), keys), chart];
}

// Addresses lie far apart, so a stretch that no buffer ever used is drawn narrow.
function addressScale(rows) {
  const regions = [];
  for (const row of [...rows].sort((a, b) => blocks.address[a] - blocks.address[b])) {
    const [start, last] = [blocks.address[row], regions.at(-1)];
    if (last && start <= last.end) last.end = Math.max(last.end, start + blocks.bytes[row]);
    else regions.push({ start, end: start + blocks.bytes[row] });
  }
  const used = regions.reduce((sum, { start, end }) => sum + end - start, 0);
  const widestGap = used / 4 / regions.length;
  let total = 0;
  regions.forEach((region, i) => {
    total += i > 0 ? Math.min(region.start - regions[i - 1].end, widestGap) : 0;
    region.offset = total;
    total += region.end - region.start;
  });
  const share = (address) => {
    const region = regions[bisect(regions.length, (i) => regions[i].start <= address) - 1];
    return (region.offset + address - region.start) / (total || 1);
  };
  return { share, ticks: [], low: regions[0].start, high: regions.at(-1).end };
}

function addressMap(pool, view, isAtPeak) {
  const rows = blocksOf(pool).filter((row) => blocks.address[row] > 0);
  if (rows.length === 0) return undefined;
  rows.sort((a, b) => blocks.firstEvent[a] - blocks.firstEvent[b]);
  const scale = addressScale(rows);
  const box = (frame, row) => {
    const [x, y] = [
      frame.x(blocks.firstEvent[row]),
      frame.y(blocks.address[row] + blocks.bytes[row]),
    ];
    const [width, height] = [frame.x(blocks.lastEvent[row]) - x, frame.y(blocks.address[row]) - y];
    return [
      x,
      y,
      width > 3 ? width - 1 : Math.max(width, 1),
      height > 3 ? height - 1 : Math.max(height, 1),
    ];
  };
  const chart = plot({
    view,
    scale,
    label: "Address map",
    height: Math.min(260, 60 + 40 * rows.length),
    length: rows.length,
    labels: eventLabels(pool),
    position: (item) => blocks.firstEvent[rows[item]],
    describe: (item) => {
      const row = rows[item];
      const extent = `${bytes(blocks.bytes[row])} at ${hex(blocks.address[row])}`;
      return joined(extent, withOp(blocks.op[row], opName));
    },
    address: (item) => withOp(blocks.op[rows[item]], opAddress),
    pick: (frame, x, y) => {
      const item = rows.findIndex((row) => {
        const [left, top, width, height] = box(frame, row);
        return x >= left - 1 && x <= left + width + 1 && y >= top - 1 && y <= top + height + 1;
      });
      return item >= 0 ? item : undefined;
    },
    draw: (context, frame) => {
      const [alive, other, paper, ink] = ["accent", "span", "card", "ink"].map(colour);
      context.textAlign = "left";
      for (const row of rows) {
        const [x, y, width, height] = box(frame, row);
        context.fillStyle = isAtPeak(row) ? alive : other;
        context.fillRect(x, y, width, height);
        const left = Math.max(x, frame.left) + 5;
        if (x + width - left < 50 || height < 14) continue;
        const text = joined(withOp(blocks.op[row], opName), bytes(blocks.bytes[row]));
        context.fillStyle = isAtPeak(row) ? paper : ink;
        context.fillText(fitText(context, text, x + width - left - 5), left, y + height / 2);
      }
      drawPeak(context, frame, pool);
    },
  });
  const keys = legend([
    ["accent", "alive at the peak"],
    ["span", "other buffers"],
    ["none", `${hex(scale.low)} up to ${hex(scale.high)}, with unused stretches narrowed`],
  ]);
  return [h("div.heading", h("h3", "Address map"), keys), chart];
}

function peakTable(atPeak) {
  const rows = atPeak
    .slice(0, MOST_AT_PEAK)
    .map((row) => [
      withOp(blocks.op[row], opLink),
      blocks.address[row] > 0 && h("code", hex(blocks.address[row])),
      bytes(blocks.bytes[row]),
    ]);
  const headings = ["Allocated in or after", "Address", "Size#"];
  return rows.length > 0 && [h("h3", "Largest buffers at the peak"), table(headings, rows)];
}

function poolCard(pool) {
  const [peak, omitted] = [pools.peakEvent[pool], pools.omittedBlocks[pool]];
  const isAtPeak = (row) => blocks.firstEvent[row] <= peak && peak < blocks.lastEvent[row];
  const atPeak = blocksOf(pool).filter(isAtPeak);
  const view = viewport(0, pools.events[pool]);
  return [
    facts([
      ["Peak", h("strong", bytes(pools.peak[pool]))],
      ["In step", String(pools.peakStep[pool])],
      ["In or after", withOp(pools.peakOp[pool], opLink)],
      ["At the end", bytes(pools.last[pool])],
    ]),
    useChart(pool, view),
    addressMap(pool, view, isAtPeak),
    omitted > 0 && hint(`${count(omitted, "smaller buffer")} are counted, but not drawn.`),
    peakTable(atPeak),
  ];
}

export function poolName(pool) {
  const name = `${texts[pools.device[pool]] ?? "memory"} ${texts[pools.kind[pool]] ?? ""}`.trim();
  return ranks.length > 1 ? `${name} (rank ${pools.rank[pool]})` : name;
}

export function memoryView() {
  if (pools.length === 0) {
    const how =
      "A program reports them with tenspect.memory(), tenspect.allocate() or tsp_memory().";
    return section("Memory", hint(`This run has no memory events. ${how}`));
  }
  return sequence(0, pools.length).map((pool) => {
    const title = joined(poolName(pool), pools.isSampled[pool] ? "sampled" : "allocations");
    if (pool < MOST_OPEN) return section(title, poolCard(pool));
    return h("details.card", h("summary", title), poolCard(pool));
  });
}
