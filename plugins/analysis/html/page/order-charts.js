// Charts along the order of execution: the range of each op's results, and their error.
import { colour, h, legend } from "page/dom.js";
import { number, range, whole } from "page/format.js";
import { allOps, data, ops, SEVERITIES } from "page/model.js";
import { describe, drawCrosses, eachColumn, extreme, opChart } from "page/order-axis.js";
import { viewport } from "page/plot.js";
import { profile } from "page/profile.js";
import { logScale, magnitudes, symmetricScale } from "page/scales.js";

const NARROW_LIMIT = 65504; // Limits up to f16's are always in view.

const BASES = {
  isolated: { key: "ink", text: "isolated: on the op's own inputs" },
  accumulated: { key: "accent", text: "accumulated: from the start" },
  stored: { key: "accent", text: "against the reference" },
  estimated: { key: "muted", text: "estimated from summaries" },
  expected: { key: "ink", text: "against the expected file" },
};
const styleOf = (basis) =>
  Object.hasOwn(BASES, basis) ? BASES[basis] : { key: "muted", text: basis };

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
  // A mask's -Inf must not look like a fault before the first one.
  const isExcused = (first, end) =>
    hasNonfinite(first, end) &&
    extreme(-1, first, end, ops.severity) === SEVERITIES.length &&
    !(extreme(1, first, end, ops.omittedNonfinite) > 0);
  const isBlamed = (first, end) => hasNonfinite(first, end) && !isExcused(first, end);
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
        allOps.some((op) => isExcused(op, op + 1)) && ["cross.excused", "NaN or Inf, no finding"],
        near.length > 0 && ["limit", `limit of ${near.map(nameLimit).join(", ")}`],
        far.length > 0 && ["none", `limit far off the scale: ${far.join(", ")}`],
      ]),
    ),
    opChart(view, {
      label: "The range of each op's results",
      height: 210,
      scale: symmetricScale(Math.min(0.1, largest / 100), reach),
      describe: (op) =>
        describe(
          op,
          range(profile.min[op], profile.max[op]),
          profile.nonfinite[op] > 0 && `${whole(profile.nonfinite[op])} NaN or Inf`,
        ),
      draw: (context, frame) => {
        drawRanges(context, frame, reach);
        drawCrosses(context, frame, isExcused, "minus-infinity");
        drawCrosses(context, frame, isBlamed);
      },
    }),
  ];
}

function drawErrors(context, frame, key, column) {
  const isLine = key !== "ink" && key !== "error";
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
  context.strokeStyle = context.fillStyle = colour(key);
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
      h("h3", profile.errorName),
      legend([
        ...series.map(([basis]) => [`dot.${styleOf(basis).key}`, styleOf(basis).text]),
        !profile.failedError.every(Number.isNaN) && ["dot.error", "beyond rounding"],
      ]),
    ),
    opChart(view, {
      label: "The error of each op's results",
      height: 180,
      // A later error may be huge, and the first must still be visible.
      scale: logScale(Math.max(Math.min(low, 1e-6), Math.min(high, 1) * 1e-16), high),
      describe: (op) =>
        describe(op, ...series.map(([basis, column]) => measure(basis, column[op]))),
      draw: (context, frame) => {
        for (const [basis, column] of series)
          drawErrors(context, frame, styleOf(basis).key, column);
        drawErrors(context, frame, "error", profile.failedError);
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
