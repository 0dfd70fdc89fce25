// Where the time goes: the costliest ops, and a timeline.
import { colour, foldedTable, h, hint, section } from "page/dom.js";
import { duration, joined, percent, whole } from "page/format.js";
import { address, opAddress } from "page/links.js";
import {
  allOps,
  data,
  opName,
  opPlace,
  ops,
  parentOf,
  ranks,
  run,
  sequence,
  texts,
} from "page/model.js";
import { fitText, plot, viewport } from "page/plot.js";
import { roundTicks } from "page/scales.js";

const { totals } = data;
const MOST_SHOWN = 15;
const MOST_ROWS = 48;
const ROW = 20;

function topOps() {
  const rows = sequence(0, totals.length).map((row) => {
    const [name, total] = [texts[totals.name[row]], totals.total[row]];
    const bar = h("span.bar");
    bar.style.width = `${(100 * total) / totals.total[0]}%`;
    return [
      h("a.name", { href: address({ view: "ops", q: name, sort: "time", down: 1 }) }, name),
      h("span.track", bar),
      percent(total / run.time),
      duration(total),
      whole(totals.calls[row]),
      duration(total / totals.calls[row]),
      duration(totals.longest[row]),
    ];
  });
  const headings = ["Op", "", "Share#", "Total#", "Calls#", "Mean#", "Longest#"];
  return section(
    `Top ops, of ${duration(run.time)} in all`,
    hint("Time on the device where it is known, without that of the ops within an op."),
    foldedTable(headings, rows, MOST_SHOWN),
  );
}

// Gives each op a row: one group of rows for each rank and thread, with inner ops further down.
function arrange(timed) {
  const lanes = new Map();
  const depths = new Uint16Array(ops.length);
  const keyOf = (op) => `${ops.rank[op]} ${ops.thread[op]}`;
  for (const op of timed) {
    const parent = parentOf(op);
    const isNested = parent !== undefined && ops.duration[parent] >= 0;
    depths[op] =
      isNested && ops.isDeviceTime[parent] === ops.isDeviceTime[op] ? depths[parent] + 1 : 0;
    if (!lanes.has(keyOf(op))) lanes.set(keyOf(op), { rank: ops.rank[op], height: 0 });
    const lane = lanes.get(keyOf(op));
    lane.height = Math.max(lane.height, depths[op] + 1);
  }
  let height = 0;
  const names = new Map();
  [...lanes.values()]
    .sort((a, b) => a.rank - b.rank)
    .forEach((lane, i) => {
      lane.row = height;
      names.set(height, ranks.length > 1 ? `rank ${lane.rank}` : `lane ${i}`);
      height += lane.height;
    });
  return { names, height, rows: timed.map((op) => lanes.get(keyOf(op)).row + depths[op]) };
}

function drawSpans(context, frame, timed, rows) {
  const fills = ["error", "warning", "accent", "accent"].map(colour);
  const paper = colour("card");
  const painted = new Float64Array(MOST_ROWS).fill(-Infinity);
  const flagged = [];
  context.textAlign = "left";
  const draw = (op, row) => {
    const x = Math.max(frame.x(ops.begin[op]), frame.left);
    const width = Math.max(
      frame.x(ops.begin[op] + ops.duration[op]) - x - 1,
      ops.severity[op] < 2 ? 3 : 1,
    );
    context.fillStyle = fills[ops.severity[op]];
    context.fillRect(x, frame.top + row * ROW, width, ROW - 2);
    painted[row] = x + width;
    if (width < 36) return;
    context.fillStyle = paper;
    context.fillText(fitText(context, opName(op), width - 8), x + 4, frame.top + row * ROW + 9);
  };
  timed.forEach((op, item) => {
    const end = ops.begin[op] + ops.duration[op];
    if (end < frame.from || ops.begin[op] > frame.to || rows[item] >= MOST_ROWS) return;
    if (ops.severity[op] < 2) flagged.push(item);
    else if (frame.x(end) > painted[rows[item]]) draw(op, rows[item]);
  });
  for (const item of flagged) draw(timed[item], rows[item]);
}

// The host's clock and a device's have nothing in common, so each has a timeline of its own.
function timeline(title, isDeviceTime) {
  const timed = allOps.filter(
    (op) => ops.duration[op] >= 0 && ops.isDeviceTime[op] === isDeviceTime,
  );
  if (timed.length === 0) return undefined;
  timed.sort((a, b) => ops.begin[a] - ops.begin[b] || a - b);
  const { names, height, rows } = arrange(timed);
  const shown = Math.min(height, MOST_ROWS);
  const end = timed.reduce((latest, op) => Math.max(latest, ops.begin[op] + ops.duration[op]), 1);
  const chart = plot({
    label: title,
    height: shown * ROW + 28,
    view: viewport(0, end),
    length: timed.length,
    position: (item) => ops.begin[timed[item]],
    scale: { share: () => 0, ticks: [] },
    labels: (frame) => {
      const ticks = roundTicks(frame.from, frame.to, 7);
      const isDeep = frame.from > 20 * (frame.to - frame.from);
      return ticks.map((time, i) => [
        time,
        isDeep && i ? `+${duration(time - ticks[0])}` : duration(time),
      ]);
    },
    describe: (item) => {
      const op = timed[item];
      return joined(
        opName(op),
        opPlace(op),
        duration(ops.duration[op]),
        `at ${duration(ops.begin[op])}`,
      );
    },
    address: (item) => opAddress(timed[item]),
    pick: (frame, x, y) => {
      const [row, time] = [Math.floor((y - frame.top) / ROW), frame.positionAt(x + 1)];
      const item = timed.findLastIndex((op, i) => rows[i] === row && ops.begin[op] <= time);
      return item >= 0 ? item : undefined;
    },
    draw: (context, frame) => drawSpans(context, frame, timed, rows),
    annotate: (context, frame) => {
      context.textAlign = "right";
      context.fillStyle = colour("muted");
      for (const [row, name] of names) {
        if (row < shown) context.fillText(name, frame.left - 8, frame.top + row * ROW + 9);
      }
    },
  });
  return section(
    title,
    chart,
    height > shown && hint(`Only the first ${shown} of ${height} rows are drawn.`),
    run.omittedOps > 0 && hint("Ops that this page leaves out show as gaps."),
  );
}

export function timeView() {
  if (totals.length === 0) {
    const how = "tenspect run and tenspect record measure them; files and dumps hold none.";
    return section("Time", hint(`This run has no times. ${how}`));
  }
  return [timeline("Timeline on the host", 0), timeline("Timeline on the device", 1), topOps()];
}
