// The run. An op or a tensor is the number of its row in `ops` or `tensors`.
import { unpack } from "page/data.js";

export const data = await unpack(document.getElementById("data").textContent);
export const { run, findings, texts, ops, tensors, errors } = data;

export const SEVERITIES = ["error", "warning", "note"];
export const OP_FLAGS = { unordered: 1, savedOrder: 2, eager: 128 };
export const TENSOR_FLAGS = { parameter: 1, gradient: 2, uninitialised: 4 };
const INPUT = 1;

export function sequence(start, end) {
  const numbers = [];
  for (let i = start; i < end; i++) numbers.push(i);
  return numbers;
}

// A parent's rows are consecutive, and the parent's sheet has their counts.
export function children(counts) {
  const starts = new Uint32Array(counts.length + 1);
  for (let i = 0; i < counts.length; i++) starts[i + 1] = starts[i] + counts[i];
  return (row) => sequence(starts[row], starts[row + 1]);
}

export const allOps = sequence(0, ops.length);
export const tensorsOf = children(ops.tensorCount);
export const errorsOf = children(tensors.errorCount);
export const opOf = new Uint32Array(tensors.length);
for (let op = 0, at = 0; op < ops.length; op++) opOf.fill(op, at, (at += ops.tensorCount[op]));

// The first place at which `isBefore` no longer holds.
export function bisect(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function opWithId(id) {
  const op = bisect(ops.length, (i) => ops.id[i] < id);
  return ops.id[op] === id ? op : undefined;
}

const distinct = (column) => [...new Set(column)].sort((a, b) => a - b);
export const steps = distinct(ops.step);
export const ranks = distinct(ops.rank);

export const opName = (op) => texts[ops.name[op]] + (ops.call[op] > 0 ? `#${ops.call[op]}` : "");
export const parentOf = (op) => opWithId(ops.id[op] - ops.parentDistance[op]);
export const findingsOf = (op) => findings.filter((finding) => finding.opId === ops.id[op]);

// "step 3, rank 1", leaving out what is the same for the whole run.
export function place(step, rank) {
  const parts = [];
  if (steps.length > 1 || step > 0) parts.push(`step ${step}`);
  if (ranks.length > 1 || rank > 0) parts.push(`rank ${rank}`);
  return parts.join(", ");
}
export const opPlace = (op) => place(ops.step[op], ops.rank[op]);

export const tensorName = (tensor) => texts[tensors.name[tensor]];
export const isInput = (tensor) => tensors.direction[tensor] === INPUT;
export const directionOf = (tensor) => (isInput(tensor) ? "input" : "output");
export const shapeOf = (tensor) => JSON.parse(texts[tensors.shape[tensor]] ?? "[]");
export const sizeOf = (tensor) => shapeOf(tensor).reduce((a, b) => a * b, 1);
export const outputsOf = (op) => tensorsOf(op).filter((tensor) => !isInput(tensor));
export const nonfiniteOf = (tensor) =>
  tensors.nan[tensor] + tensors.posInf[tensor] + tensors.negInf[tensor] || 0;

const dtypes = new Map(data.dtypes.map((dtype) => [dtype.name, dtype]));
export const dtypeOf = (tensor) => dtypes.get(texts[tensors.dtype[tensor]]);

export const producerOf = (tensor) =>
  opWithId(ops.id[opOf[tensor]] - tensors.producerDistance[tensor]);

export function consumersOf(tensor) {
  const found = new Set();
  const id = ops.id[opOf[tensor]];
  const { producerDistance, producerSlot } = tensors;
  for (let other = tensor + 1; other < tensors.length && !isInput(tensor); other++) {
    const isFromOp = ops.id[opOf[other]] - producerDistance[other] === id;
    if (isFromOp && producerSlot[other] === tensors.slot[tensor]) found.add(opOf[other]);
  }
  return [...found];
}

// The tensor in the same place of the same op, in each step.
export function historyOf(tensor) {
  const same = (sheet, columns, a, b) => columns.every((key) => sheet[key][a] === sheet[key][b]);
  const own = opOf[tensor];
  return allOps
    .filter((op) => ops.name[op] === ops.name[own] && same(ops, ["call", "rank"], op, own))
    .flatMap(tensorsOf)
    .filter((other) => same(tensors, ["direction", "slot", "name"], other, tensor))
    .sort((a, b) => ops.step[opOf[a]] - ops.step[opOf[b]]);
}

export function tensorOfFinding(finding) {
  const op = opWithId(finding.opId);
  if (op === undefined) return undefined;
  const named = tensorsOf(op).filter((tensor) => tensorName(tensor) === finding.tensor);
  const wantsInput = finding.details.direction === "input" || finding.details.role === "input";
  return named.find((tensor) => isInput(tensor) === wantsInput) ?? named[0];
}

export const rootCause = findings.find((finding) => finding.severity === "error");
