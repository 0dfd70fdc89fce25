// What the charts along the order of execution share: a column for each op, and its findings.
import { colour } from "page/dom.js";
import { count, joined, leafOf, number, splitScope, whole } from "page/format.js";
import { opAddress } from "page/links.js";
import {
  allOps,
  opName,
  opPlace,
  ops,
  opWithId,
  rootCause,
  SEVERITIES,
  sequence,
  steps,
} from "page/model.js";
import { cross, fitText, plot } from "page/plot.js";
import { roundTicks } from "page/scales.js";

const STRIP = 24; // Above the scale, for what is not finite.
const FLAG = 20; // Above that, for the root cause's name.
const root = opWithId(rootCause?.opId);
const stepStarts = allOps.filter((op) => op === 0 || ops.step[op] !== ops.step[op - 1]);

// Calls `visit(x, width, first, end)` for each op in view, or for all that share a pixel.
export function eachColumn(frame, visit) {
  const end = Math.min(ops.length, Math.ceil(frame.to + 0.5));
  const stride = Math.max(1, Math.round(1 / frame.unit));
  for (let op = Math.max(0, Math.floor(frame.from)); op < end; op += stride) {
    const last = Math.min(op + stride, end);
    visit(frame.x((op + last - 1) / 2), Math.max(stride * frame.unit, 1), op, last);
  }
}

// NaN where none is known.
export function extreme(sign, first, end, ...columns) {
  let found = NaN;
  for (const column of columns) {
    for (let op = first; op < end; op++) {
      if (Number.isNaN(found) || sign * column[op] > sign * found) found = column[op];
    }
  }
  return found;
}

function drawFindings(context, frame) {
  const top = frame.top - STRIP;
  const fills = SEVERITIES.map((severity) => colour(`${severity}-band`));
  for (let severity = fills.length - 1; severity >= 0; severity--) {
    context.fillStyle = fills[severity];
    eachColumn(frame, (x, width, first, end) => {
      const drawn = severity === 2 ? width + 0.5 : Math.max(width, 5);
      if (extreme(-1, first, end, ops.severity) === severity)
        context.fillRect(x - drawn / 2, top, drawn, frame.bottom - top);
    });
  }
}

export function drawCrosses(context, frame, has, key = "error") {
  context.beginPath();
  let latest = -Infinity;
  eachColumn(frame, (x, _, first, end) => {
    if (x - latest >= 8 && has(first, end)) cross(context, (latest = x), frame.top - STRIP / 2 - 2);
  });
  context.strokeStyle = colour(key);
  context.lineWidth = 2;
  context.stroke();
}

function flagRoot(context, frame) {
  const x = frame.x(root);
  if (!(x >= frame.left && x <= frame.right)) return;
  context.font = "600 11px system-ui, sans-serif";
  const text = fitText(context, splitScope(opName(root))[1], 260);
  const width = context.measureText(text).width + 14;
  const left = Math.min(Math.max(x - width / 2, frame.left), frame.right - width);
  context.fillStyle = colour("error");
  context.beginPath();
  context.roundRect(left, 0, width, FLAG - 4, 4);
  context.fill();
  context.fill(new Path2D(`M${x - 5} ${FLAG - 4} h10 l-5 6 z`));
  context.textAlign = "left";
  context.fillStyle = colour("card");
  context.fillText(text, left + 7, FLAG / 2 - 1);
}

function annotate(context, frame) {
  context.textAlign = "right";
  context.fillStyle = colour("muted");
  context.fillText("NaN, Inf", frame.left - 8, frame.top - STRIP / 2 - 2);
  flagRoot(context, frame);
}

// The first ops of the steps in view, far enough apart for a label each.
function stepsInView(frame) {
  let latest = -Infinity;
  const shown = [];
  for (const op of stepStarts) {
    if (op < frame.from || op > frame.to || (op - latest) * frame.unit < 70) continue;
    shown.push(op);
    latest = op;
  }
  return shown.length > 1 ? shown : [];
}

function background(context, frame) {
  drawFindings(context, frame);
  context.fillStyle = colour("span");
  for (const op of stepsInView(frame))
    context.fillRect(frame.x(op - 0.5), frame.top - STRIP, 1, frame.bottom);
}

function nameLabels(frame, context) {
  const room = frame.unit - 6;
  const shown = sequence(Math.ceil(frame.from), Math.min(Math.floor(frame.to) + 1, ops.length));
  const allFit = shown.every((op) => context.measureText(opName(op)).width <= room);
  return shown.map((op) => [op, fitText(context, allFit ? opName(op) : leafOf(opName(op)), room)]);
}

function labels(frame, context) {
  if (frame.unit >= 48) return nameLabels(frame, context);
  const starts = stepsInView(frame);
  if (starts.length > 0) return starts.map((op) => [op - 0.5, `step ${ops.step[op]}`]);
  const wanted = Math.max(2, Math.floor((frame.right - frame.left) / 130));
  return roundTicks(frame.from, frame.to, wanted)
    .filter((op) => Number.isInteger(op) && op >= 0 && op < ops.length)
    .map((op) => [
      op,
      joined(`op ${whole(ops.id[op])}`, steps.length > 1 && `step ${ops.step[op]}`),
    ]);
}

export function describe(op, ...measures) {
  const omitted = ops.omitted[op] > 0 && `${count(ops.omitted[op], "op")} left out after it`;
  const finding = SEVERITIES[ops.severity[op]];
  return joined(
    opName(op),
    opPlace(op),
    ...measures,
    finding && `has a finding: ${finding}`,
    omitted,
  );
}

export const opChart = (view, chart) =>
  plot({
    view,
    labels,
    background,
    annotate,
    length: ops.length,
    start: root,
    address: opAddress,
    headroom: STRIP + (root === undefined ? 0 : FLAG - 4),
    position: (op) => op,
    formatY: (value) => number(value, 2),
    // Where many ops share a pixel, prefer the one with a finding.
    pick: (frame, x) => {
      const [first, last] = [x - 3, x + 3].map((edge) => Math.round(frame.positionAt(edge)));
      let best;
      for (let op = Math.max(first, 0); op <= Math.min(last, ops.length - 1); op++) {
        if (ops.severity[op] < (ops.severity[best] ?? 2)) best = op;
      }
      return best;
    },
    ...chart,
  });
