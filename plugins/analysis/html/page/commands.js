// The commands that take the reader from the page to the op or the tensor itself.
import { h, hint } from "page/dom.js";
import { quote } from "page/format.js";
import {
  directionOf,
  dtypeOf,
  isInput,
  opOf,
  ops,
  ranks,
  run,
  steps,
  tensorName,
  tensors,
  tensorsOf,
  texts,
} from "page/model.js";
import { takesUnrecorded } from "page/torch-call.js";

function commandLine(verb, name, flags) {
  const operands = [run.path ?? "RUN", name];
  const isDashed = operands.some((operand) => operand.startsWith("-"));
  const words = isDashed ? [...flags, "--", ...operands] : [...operands, ...flags];
  return ["tenspect", verb, ...words].map((word) => quote(String(word))).join(" ");
}

function selectors(op) {
  return [
    steps.length > 1 || ops.step[op] > 0 ? ["--step", ops.step[op]] : [],
    ["--call", ops.call[op]],
    ranks.length > 1 || ops.rank[op] > 0 ? ["--rank", ops.rank[op]] : [],
  ].flat();
}

async function copy(code, button) {
  getSelection().selectAllChildren(code);
  const isCopied = await navigator.clipboard?.writeText(code.textContent).then(
    () => true,
    () => false,
  );
  button.textContent = isCopied ? "Copied" : "Selected";
}

function commandBox(purpose, line) {
  const code = h("code", line);
  const button = h("button", { type: "button", click: () => copy(code, button) }, "Copy");
  const folder = run.caseName !== null ? "this case's folder, of those" : "the folder";
  const unstored = run.path === null && `RUN is ${folder} that -o stores this run in.`;
  return h(
    "div.command",
    h("h3", purpose),
    h("div.line", code, button),
    unstored && hint(unstored),
  );
}

export function showCommand(tensor) {
  if (!tensors.hasValues[tensor]) return undefined;
  const op = opOf[tensor];
  const flags = ["--op", texts[ops.name[op]], ...selectors(op)];
  flags.push("--direction", directionOf(tensor), "--slot", tensors.slot[tensor]);
  return commandBox("Print this tensor", commandLine("show", tensorName(tensor), flags));
}

// Why `extract` would refuse this op, although it supports its kind.
function whyNotExtractable(op) {
  const inputs = tensorsOf(op).filter(isInput);
  if (tensorsOf(op).length === 0) return "the run has none of its tensors";
  if (takesUnrecorded(op) || inputs.some((tensor) => dtypeOf(tensor) === undefined))
    return "it takes something that a case cannot hold";
  if (inputs.some((tensor) => !tensors.hasValues[tensor]))
    return "the run lacks the values of its inputs. Record it again with --keep all";
  return undefined;
}

export const canExtract = (op) => ops.canExtract[op] > 0 && whyNotExtractable(op) === undefined;

export function extractCommand(op) {
  if (!ops.canExtract[op]) return undefined;
  if (!canExtract(op))
    return hint(`This op cannot be cut out and replayed: ${whyNotExtractable(op)}.`);
  const flags = [...selectors(op), "-o", "case"];
  return commandBox(
    "Cut this op out and replay it",
    commandLine("extract", texts[ops.name[op]], flags),
  );
}
