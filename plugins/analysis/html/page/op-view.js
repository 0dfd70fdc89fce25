// One op: its findings, tensors, arguments and stack.
import { extractCommand } from "page/commands.js";
import { facts, h, hint, section, table } from "page/dom.js";
import { findingBlock, sourceOf } from "page/finding-parts.js";
import { count, duration, number, range, whole } from "page/format.js";
import { opAddress, opLink, opLinks, scoped, tensorLink } from "page/links.js";
import {
  allOps,
  consumersOf,
  findingsOf,
  isInput,
  opName,
  ops,
  outputsOf,
  parentOf,
  producerOf,
  tensors,
  tensorsOf,
  texts,
} from "page/model.js";
import { argumentsOf } from "page/torch-call.js";

const MOST_TENSORS = 500;

export function describeNonfinite(tensor) {
  const counts = { NaN: tensors.nan, "+Inf": tensors.posInf, "-Inf": tensors.negInf };
  const found = Object.entries(counts).filter(([, column]) => column[tensor] > 0);
  const text = found.map(([name, column]) => `${whole(column[tensor])} ${name}`).join(", ");
  return text && h("span.bad", text);
}

export function neighboursOf(tensor) {
  if (!isInput(tensor)) return opLinks(consumersOf(tensor));
  const producer = producerOf(tensor);
  return producer !== undefined && opLink(producer);
}

// From lines of "key<TAB>value".
export function argumentTable(lines) {
  const rows = lines.split("\n").filter(Boolean);
  const cells = rows.map((line) => line.split("\t"));
  return table(
    ["Name", "Value"],
    cells.map(([key, ...value]) => [key, h("code", value.join("\t"))]),
  );
}

function tensorTable(title, list, neighbours) {
  if (list.length === 0) return undefined;
  const rows = list
    .slice(0, MOST_TENSORS)
    .map((tensor) => [
      tensorLink(tensor),
      h("span.type", texts[tensors.dtype[tensor]], " ", texts[tensors.shape[tensor]]),
      range(tensors.min[tensor], tensors.max[tensor]),
      number(tensors.mean[tensor]),
      describeNonfinite(tensor),
      neighboursOf(tensor),
    ]);
  return section(
    title,
    table(["Tensor", "Type", "Range#", "Mean#", "Not finite", neighbours], rows),
    list.length > MOST_TENSORS &&
      hint(`Only the first ${MOST_TENSORS} of ${list.length} are listed.`),
  );
}

function heading(op, found) {
  const [parent, file] = [parentOf(op), texts[ops.file[op]]];
  const inner = allOps.filter((other) => ops.id[other] - ops.parentDistance[other] === ops.id[op]);
  const neighbour = (other, text) =>
    other >= 0 && other < ops.length && h("a.button", { href: opAddress(other) }, text);
  return h(
    "section.card",
    h(
      "div.heading",
      h("h1.name", scoped(opName(op))),
      h("span.controls", neighbour(op - 1, "← Previous"), neighbour(op + 1, "Next →")),
    ),
    facts([
      ["Position", whole(ops.id[op])],
      ["Type", texts[ops.type[op]]],
      ["Step", String(ops.step[op])],
      ["Call", String(ops.call[op])],
      ["Rank", String(ops.rank[op])],
      [ops.isDeviceTime[op] ? "Time on the device" : "Time", duration(ops.duration[op])],
      ["Within", parent !== undefined && opLink(parent)],
      ["Holds", opLinks(inner)],
      ["Left out after it", ops.omitted[op] > 0 && count(ops.omitted[op], "op")],
    ]),
    found.map(findingBlock),
    sourceOf(
      found.find((finding) => finding.excerpt || finding.kernel) ?? { file, line: ops.line[op] },
    ),
    extractCommand(op),
  );
}

export function opView(op) {
  const [stack, lines] = [texts[ops.stack[op]], argumentsOf(op)];
  return [
    heading(op, findingsOf(op)),
    tensorTable("Inputs", tensorsOf(op).filter(isInput), "Made by"),
    tensorTable("Outputs", outputsOf(op), "Read by"),
    lines && section("Arguments", argumentTable(lines)),
    stack && section("Stack", h("pre", { tabindex: 0 }, stack)),
  ];
}
