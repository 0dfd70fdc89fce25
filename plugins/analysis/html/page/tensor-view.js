// One tensor: its summary, where in it the trouble is, and how it changes across steps.
import { showCommand } from "page/commands.js";
import { facts, h, hint, section, table } from "page/dom.js";
import { findingBlock } from "page/finding-parts.js";
import { number, percent, whole } from "page/format.js";
import { opLink, scoped } from "page/links.js";
import {
  directionOf,
  dtypeOf,
  errors,
  errorsOf,
  findingsOf,
  historyOf,
  isInput,
  nonfiniteOf,
  opOf,
  opPlace,
  sizeOf,
  TENSOR_FLAGS,
  tensorName,
  tensorOfFinding,
  tensors,
  texts,
} from "page/model.js";
import { argumentTable, describeNonfinite, neighboursOf } from "page/op-view.js";
import {
  errorMaps,
  histogram,
  historyChart,
  missingErrorMap,
  valueMap,
} from "page/tensor-charts.js";

function summary(tensor) {
  const [size, dtype] = [sizeOf(tensor), dtypeOf(tensor)];
  const [min, max] = [tensors.min[tensor], tensors.max[tensor]];
  const exact = (value) =>
    Number.isSafeInteger(value) && !dtype?.isFloat ? String(value) : number(value, 6);
  const flags = Object.keys(TENSOR_FLAGS).filter(
    (name) => tensors.flags[tensor] & TENSOR_FLAGS[name],
  );
  const share = Math.max(max, -min) / dtype?.max;
  return facts([
    ["Type", texts[tensors.dtype[tensor]]],
    ["Shape", texts[tensors.shape[tensor]]],
    ["Device", texts[tensors.device[tensor]]],
    ["Role", flags.join(", ")],
    ["Least", exact(min)],
    ["Greatest", exact(max)],
    ["Mean", number(tensors.mean[tensor], 6)],
    ["Std", number(tensors.std[tensor], 6)],
    ["Zero", percent(tensors.zero[tensor] / size)],
    ["Negative", percent(tensors.negative[tensor] / size)],
    ["Of its type's limit", dtype?.isFloat && share >= 1e-3 && percent(share)],
    ["Not finite", describeNonfinite(tensor) || (tensors.nan[tensor] === 0 && "none")],
    [isInput(tensor) ? "Made by" : "Read by", neighboursOf(tensor)],
  ]);
}

function maps(tensor, mark) {
  const drawn = [
    valueMap(tensor, mark),
    nonfiniteOf(tensor) > 0 && valueMap(tensor, mark, "nonfinite"),
    ...errorMaps(tensor, mark),
  ].filter(Boolean);
  if (drawn.length > 0) return [h("div.maps", drawn), missingErrorMap(tensor)];
  if (sizeOf(tensor) === 0) return hint("It has no elements.");
  return hint(
    tensors.hasValues[tensor]
      ? "The page had no room for its map. Narrow the report with --ops or --steps."
      : "The source does not hold its values. In a capture, --keep all stores them.",
  );
}

function errorTable(tensor) {
  const rows = errorsOf(tensor).map((row) => [
    texts[errors.basis[row]],
    number(errors.relativeL2[row], 3),
    number(1 - errors.pccGap[row], errors.pccGap[row] < 1e-3 ? 7 : 4),
    number(errors.maxAbs[row], 3),
    whole(errors.outside[row]),
    whole(errors.nonfinite[row]),
  ]);
  const headings = [
    "Basis",
    "Relative L2#",
    "PCC#",
    "Largest#",
    "Beyond tolerance#",
    "Differ in NaN or Inf#",
  ];
  return rows.length > 0 && section("Error against the reference", table(headings, rows));
}

export function tensorView(tensor) {
  const op = opOf[tensor];
  const found = findingsOf(op).filter((finding) => tensorOfFinding(finding) === tensor);
  const history = historyOf(tensor);
  const [bars, attributes] = [histogram(tensor), texts[tensors.attributes[tensor]]];
  const command = showCommand(tensor);
  const role = `${directionOf(tensor)} ${tensors.slot[tensor]} of `;
  return [
    h(
      "section.card",
      h(
        "div.heading",
        h("h1.name", scoped(tensorName(tensor))),
        h("p", role, opLink(op), opPlace(op) && `, ${opPlace(op)}`),
      ),
      summary(tensor),
      found.map(findingBlock),
    ),
    section("Where", maps(tensor, found.find((finding) => finding.index)?.index)),
    history.length > 1 && section("Across steps", historyChart(history, tensor)),
    bars && section("Histogram of the finite values", bars),
    errorTable(tensor),
    attributes && section("Attributes", argumentTable(attributes)),
    command && h("section.card", command),
  ];
}
