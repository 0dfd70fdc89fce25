// Charts along the order of execution: the range of each op's results, and their error.
import { colour, h, legend } from "page/dom.js";
import { count, joined, number, range, whole } from "page/format.js";
import { opAddress } from "page/links.js";
import { data, opName, opPlace, ops, opWithId, rootCause, SEVERITIES, steps } from "page/model.js";
import { cross, fitText, plot, viewport } from "page/plot.js";
import { profile } from "page/profile.js";
import { logScale, magnitudes, roundTicks, symmetricScale } from "page/scales.js";

const STRIP = 20; // Above the scale, for what is not finite.
const NARROW_LIMIT = 65504; // Limits up to f16's are always in view.
const root = opWithId(rootCause?.opId);

const BASES = {
  isolated: { key: "ink", text: "isolated: on the op's own inputs" },
  accumulated: { key: "accent", text: "accumulated: from the start" },
  stored: { key: "accent", text: "against the reference" },
  estimated: { key: "muted", text: "estimated from summaries" },
  expected: { key: "ink", text: "against the expected file" },
};
const styleOf = (basis) =>
  Object.hasOwn(BASES, basis) ? BASES[basis] : { key: "muted", text: basis };

// Calls `visit(x, width, first, end)` for each op in view, or for all that share a pixel.
function eachColumn(frame, visit) {
  const end = Math.min(ops.length, Math.ceil(frame.to + 0.5));
  const stride = Math.max(1, Math.round(1 / frame.unit));
  for (let op = Math.max(0, Math.floor(frame.from)); op < end; op += stride) {
    const last = Math.min(op + stride, end);
    visit(frame.x((op + last - 1) / 2), Math.max(stride * frame.unit, 1), op, last);
  }
}

// NaN where none is known.
function extreme(sign, first, end, ...columns) {
  let found = NaN;
  for (const column of columns) {
    for (let op = first; op < end; op++) {
      if (Number.isNaN(found) || sign * column[op] > sign * found) found = column[op];
    }
  }
  return found;
}

function drawFindings(context, frame) {
  const fills = SEVERITIES.map((severity) => colour(`${severity}-band`));
  for (let severity = fills.length - 1; severity >= 0; severity--) {
    context.fillStyle = fills[severity];
    eachColumn(frame, (x, width, first, end) => {
      const drawn = severity === 2 ? width + 0.5 : Math.max(width, 5);
      if (extreme(-1, first, end, ops.severity) === severity)
        context.fillRect(x - drawn / 2, 0, drawn, frame.bottom);
    });
  }
}

function drawCrosses(context, frame, has) {
  context.beginPath();
  let latest = -Infinity;
  eachColumn(frame, (x, _, first, end) => {
    if (x - latest >= 8 && has(first, end)) cross(context, (latest = x), frame.top - STRIP / 2 - 2);
  });
  context.strokeStyle = colour("error");
  context.lineWidth = 2;
  context.stroke();
}

function labelStrip(context, frame) {
  context.textAlign = "right";
  context.fillStyle = colour("muted");
  context.fillText("NaN, Inf", frame.left - 8, frame.top - STRIP / 2 - 2);
}

function labels(frame) {
  const room = frame.right - frame.left;
  if (frame.unit >= 48) {
    const ruler = document.createElement("canvas").getContext("2d");
    ruler.font = "11px system-ui, sans-serif";
    const shown = [];
    for (let op = Math.ceil(frame.from); op <= Math.min(frame.to, ops.length - 1); op++) {
      const name = opName(op);
      const fits = ruler.measureText(name).width <= frame.unit - 6;
      const text = fits ? name : name.slice(name.lastIndexOf("/") + 1);
      shown.push([op, fitText(ruler, text, frame.unit - 6)]);
    }
    return shown;
  }
  const ticks = roundTicks(frame.from, frame.to, Math.max(2, Math.floor(room / 130)));
  return ticks
    .filter((op) => Number.isInteger(op) && op >= 0 && op < ops.length)
    .map((op) => [
      op,
      joined(`op ${whole(ops.id[op])}`, steps.length > 1 && `step ${ops.step[op]}`),
    ]);
}

function describe(op, ...measures) {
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

const opChart = (view, chart) =>
  plot({
    ...{ view, labels, length: ops.length, start: root, headroom: STRIP, address: opAddress },
    position: (op) => op,
    formatY: (value) => number(value, 2),
    annotate: labelStrip,
    // Among many ops in a pixel, the one with a finding is the one that is meant.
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

function drawRanges(context, frame, reach) {
  const [bar, limitLine] = [colour("accent"), colour("warning")];
  eachColumn(frame, (x, width, first, end) => {
    const high = frame.y(extreme(1, first, end, profile.max, ops.omittedMax));
    const low = frame.y(extreme(-1, first, end, profile.min, ops.omittedMin));
    const drawn = width > 4 ? Math.min(width * 0.6, 22) : width;
    context.fillStyle = bar;
    context.fillRect(x - drawn / 2, high - 1, drawn, low - high + 2);

    const limit = extreme(-1, first, end, profile.limit);
    context.fillStyle = limitLine;
    for (const edge of limit <= reach ? [limit, -limit] : [])
      context.fillRect(x - width / 2, frame.y(edge) - 1, width + 0.5, 2);
  });
}

function rangeChart(view) {
  const columns = [profile.min, profile.max, ops.omittedMin, ops.omittedMax];
  const hasNonfinite = (first, end) =>
    extreme(1, first, end, profile.nonfinite, ops.omittedNonfinite) > 0;
  if (profile.max.every(Number.isNaN) && !hasNonfinite(0, ops.length)) return undefined;
  const [, largest] = magnitudes(...columns) ?? [1, 1];
  const limits = [...new Set(profile.limit)].filter((limit) => limit > 0);
  const near = limits.filter((limit) => limit <= Math.max(1e3 * largest, NARROW_LIMIT));
  const reach = Math.max(largest, ...near);
  const nameLimit = (limit) =>
    `${data.dtypes.find((dtype) => dtype.max === limit).name} ±${number(limit, 3)}`;
  const far = limits.filter((limit) => !near.includes(limit)).map(nameLimit);

  return [
    h(
      "div.heading",
      h("h3", "Range of each op's results"),
      legend([
        ["accent", "least to greatest"],
        near.length > 0 && ["limit", `limit of ${near.map(nameLimit).join(", ")}`],
        far.length > 0 && ["none", `limit far off the scale: ${far.join(", ")}`],
      ]),
    ),
    opChart(view, {
      label: "The range of each op's results",
      height: 190,
      scale: symmetricScale(Math.min(0.1, largest / 100), reach),
      describe: (op) =>
        describe(
          op,
          range(profile.min[op], profile.max[op]),
          profile.nonfinite[op] > 0 && `${whole(profile.nonfinite[op])} NaN or Inf`,
        ),
      draw: (context, frame) => {
        drawFindings(context, frame);
        drawRanges(context, frame, reach);
        drawCrosses(context, frame, hasNonfinite);
      },
    }),
  ];
}

function drawErrors(context, frame, basis, column) {
  const isLine = styleOf(basis).key !== "ink";
  const dots = new Path2D();
  context.beginPath();
  let isBroken = true;
  eachColumn(frame, (x, width, first, end) => {
    const error = extreme(1, first, end, column);
    if (Number.isFinite(error)) {
      const [y, radius] = [frame.y(error), width > 8 ? (isLine ? 4.5 : 2.5) : 1.5];
      context[isBroken ? "moveTo" : "lineTo"](x, y);
      dots.moveTo(x + radius, y);
      dots.arc(x, y, radius, 0, 2 * Math.PI);
    }
    if (!Number.isNaN(error)) isBroken = error === Infinity;
  });
  context.strokeStyle = context.fillStyle = colour(styleOf(basis).key);
  context.lineWidth = 1.5;
  if (isLine) context.stroke();
  context.fill(dots);
}

function errorChart(view) {
  const series = [...profile.errors].sort(([a], [b]) => a.localeCompare(b));
  if (series.length === 0) return undefined;
  const [low, high] = magnitudes(...profile.errors.values()) ?? [1e-8, 1e-6];
  const differs = (first, end) => extreme(1, first, end, profile.worstError) === Infinity;
  const measure = (basis, error) =>
    !Number.isNaN(error) &&
    `${basis} ${error === Infinity ? "differs in NaN or Inf" : `error ${number(error, 3)}`}`;
  return [
    h(
      "div.heading",
      h("h3", "Relative L2 error"),
      legend(series.map(([basis]) => [`dot.${styleOf(basis).key}`, styleOf(basis).text])),
    ),
    opChart(view, {
      label: "The error of each op's results",
      height: 160,
      scale: logScale(Math.max(low, high * 1e-16), high),
      describe: (op) =>
        describe(op, ...series.map(([basis, column]) => measure(basis, column[op]))),
      draw: (context, frame) => {
        drawFindings(context, frame);
        for (const [basis, column] of series) drawErrors(context, frame, basis, column);
        drawCrosses(context, frame, differs);
      },
    }),
  ];
}

export function orderCharts() {
  const view = viewport(-0.5, ops.length - 0.5);
  const names = ["fault", "warning", "carries a fault, or has a note"];
  const marks = SEVERITIES.map(
    (severity, i) => ops.severity.includes(i) && [`band.${severity}`, names[i]],
  );
  return { ranges: rangeChart(view), errors: errorChart(view), marks: legend(marks) };
}
