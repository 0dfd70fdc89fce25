// The commands that take the reader from the page to the op or the tensor itself.
import { h, hint } from "page/dom.js";
import { quote } from "page/format.js";
import {
  directionOf,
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

function commandBox(purpose, line, remark) {
  const code = h("code", line);
  const button = h("button", { type: "button", click: () => copy(code, button) }, "Copy");
  const unstored = run.path === null && "RUN is the folder that -o RUN stores this run in.";
  return h(
    "div.command",
    h("h3", purpose),
    h("div.line", code, button),
    (remark || unstored) && hint(remark || unstored),
  );
}

export function showCommand(tensor) {
  if (!tensors.hasValues[tensor]) return undefined;
  const op = opOf[tensor];
  const flags = ["--op", texts[ops.name[op]], ...selectors(op)];
  flags.push("--direction", directionOf(tensor), "--slot", tensors.slot[tensor]);
  return commandBox("Print this tensor", commandLine("show", tensorName(tensor), flags));
}

export function extractCommand(op) {
  if (!ops.canExtract[op]) return undefined;
  const lacksValues = tensorsOf(op).some((tensor) => isInput(tensor) && !tensors.hasValues[tensor]);
  return commandBox(
    "Cut this op out and replay it",
    commandLine("extract", texts[ops.name[op]], [...selectors(op), "-o", "case"]),
    lacksValues && "The run lacks values of its inputs. Record it again with --keep all first.",
  );
}
