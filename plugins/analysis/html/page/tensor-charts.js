// One tensor's maps, its histogram, and its statistics across steps.
import { colour, h, hint, legend } from "page/dom.js";
import { count, joined, number, range, whole } from "page/format.js";
import { heatmap, pictureOf } from "page/heatmap.js";
import { tensorAddress } from "page/links.js";
import {
  data,
  errors,
  errorsOf,
  nonfiniteOf,
  OP_FLAGS,
  opOf,
  ops,
  tensors,
  texts,
} from "page/model.js";
import { cross, plot, viewport } from "page/plot.js";
import { linearScale, magnitudes, roundTicks, symmetricScale } from "page/scales.js";

const BINS = 48; // PICTURE_BINS

export function valueMap(tensor, mark, mode = "values") {
  const picture = pictureOf(tensors.picture[tensor]);
  const title = mode === "values" ? "Values" : "NaN and Inf";
  return picture && heatmap(tensor, picture, { title, mode, mark });
}

export function errorMaps(tensor, mark) {
  return errorsOf(tensor)
    .filter((row) => errors.picture[row] > 0)
    .map((row) => {
      const basis = texts[errors.basis[row]];
      const title = basis === "stored" ? "Absolute error" : `Absolute error, ${basis}`;
      const rounding =
        4 * errors.roundoff[row] * Math.hypot(tensors.mean[tensor], tensors.std[tensor]);
      const options = { title, mode: "error", floor: errors.atol[row] || rounding, mark };
      return heatmap(tensor, pictureOf(errors.picture[row]), options);
    });
}

export function missingErrorMap(tensor) {
  const rows = errorsOf(tensor);
  if (!rows.some((row) => errors.outside[row] > 0) || rows.some((row) => errors.picture[row] > 0))
    return undefined;
  if (ops.flags[opOf[tensor]] & OP_FLAGS.eager && rows.some((row) => errors.failed[row]))
    return hint("A run holds the expected values only for an operator's first failing call.");
  return hint(
    "A map of the error needs the reference's values. For a pipeline's own reference, " +
      "add the html analysis to that pipeline.",
  );
}

export function histogram(tensor) {
  const first = pictureOf(tensors.picture[tensor])?.firstBin;
  const [min, max] = [tensors.min[tensor], tensors.max[tensor]];
  if (!(first >= 0 && max > min)) return undefined;
  const bins = data.bins.count.subarray(first, first + BINS);
  const edge = (bin) => min * (1 - bin / BINS) + max * (bin / BINS);
  const most = Math.max(...bins);
  return plot({
    label: "Histogram",
    height: 170,
    view: viewport(0, BINS),
    length: BINS,
    position: (bin) => bin + 0.5,
    // On a logarithmic scale a lone outlier still has a bar.
    scale: {
      share: (value) => (value > 0 ? Math.log(2 * value) / Math.log(2.2 * most) : 0),
      ticks: [1, 1e2, 1e4, 1e6, 1e8, 1e10].filter((tick) => tick <= most),
    },
    formatY: whole,
    labels: (frame) =>
      roundTicks(edge(frame.from), edge(frame.to), 6).map((value) => [
        (BINS * (value / 2 - min / 2)) / (max / 2 - min / 2),
        number(value),
      ]),
    describe: (bin) => `${range(edge(bin), edge(bin + 1))}: ${count(bins[bin], "element")}`,
    draw: (context, frame) => {
      context.fillStyle = colour("accent");
      bins.forEach((value, bin) => {
        context.fillRect(
          frame.x(bin),
          frame.y(value),
          frame.unit - 1,
          frame.bottom - frame.y(value),
        );
      });
    },
  });
}

function historyScale(history) {
  const [lows, highs] = [tensors.min, tensors.max].map((column) =>
    history.map((tensor) => column[tensor]).filter(Number.isFinite),
  );
  const peaks = highs.map((high, i) => Math.max(high, -lows[i]));
  const [least, greatest] = magnitudes(peaks) ?? [1, 1];
  if (greatest > 100 * least)
    return symmetricScale(Math.max(least / 10, greatest / 1e40), greatest);
  if (highs.length === 0) return linearScale(0, 0);
  return linearScale(
    lows.reduce((a, b) => Math.min(a, b)),
    highs.reduce((a, b) => Math.max(a, b)),
  );
}

function drawHistory(context, frame, history, current) {
  const xOf = (tensor) => frame.x(ops.step[opOf[tensor]]);
  context.fillStyle = colour("note-band");
  context.fillRect(xOf(current) - 5, 0, 10, frame.bottom);
  const series = [
    ["accent", (tensor) => tensors.min[tensor]],
    ["accent", (tensor) => tensors.max[tensor]],
    ["warning", (tensor) => tensors.std[tensor]],
    ["ink", (tensor) => tensors.mean[tensor]],
  ];
  context.lineWidth = 1.5;
  for (const [name, measure] of series) {
    context.strokeStyle = context.fillStyle = colour(name);
    context.setLineDash(name === "warning" ? [4, 3] : []);
    context.beginPath();
    for (const tensor of history) {
      context.lineTo(xOf(tensor), frame.y(measure(tensor)));
      if (frame.unit > 8) context.fillRect(xOf(tensor) - 2, frame.y(measure(tensor)) - 2, 4, 4);
    }
    context.stroke();
  }
  context.beginPath();
  for (const tensor of history.filter(nonfiniteOf)) cross(context, xOf(tensor), 10);
  context.strokeStyle = colour("error");
  context.lineWidth = 2;
  context.stroke();
}

export function historyChart(history, current) {
  const stepOf = (item) => ops.step[opOf[history[item]]];
  const [first, last] = [stepOf(0), stepOf(history.length - 1)];
  const margin = Math.max(0.5, (last - first) / 100);
  const chart = plot({
    label: "The tensor's statistics in each step",
    height: 200,
    headroom: 20,
    view: viewport(first - margin, last + margin),
    length: history.length,
    start: history.indexOf(current),
    position: stepOf,
    scale: historyScale(history),
    formatY: (value) => number(value, 3),
    labels: (frame) =>
      roundTicks(frame.from, frame.to, 8)
        .filter((step) => Number.isInteger(step) && step >= 0)
        .map((step) => [step, `step ${step}`]),
    describe: (item) => {
      const tensor = history[item];
      return joined(
        `step ${stepOf(item)}`,
        range(tensors.min[tensor], tensors.max[tensor]),
        !Number.isNaN(tensors.mean[tensor]) && `mean ${number(tensors.mean[tensor])}`,
        !Number.isNaN(tensors.std[tensor]) && `std ${number(tensors.std[tensor])}`,
        nonfiniteOf(tensor) > 0 && `${whole(nonfiniteOf(tensor))} NaN or Inf`,
      );
    },
    address: (item) => tensorAddress(history[item]),
    draw: (context, frame) => drawHistory(context, frame, history, current),
  });
  const keys = legend([
    ["line.accent", "least and greatest"],
    ["line.ink", "mean"],
    ["line.dashed", "standard deviation"],
    history.some(nonfiniteOf) && ["cross", "has NaN or Inf"],
  ]);
  return h("div", keys, chart);
}
