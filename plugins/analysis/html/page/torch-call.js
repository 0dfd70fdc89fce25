// The arguments of a PyTorch operator, which its op has as JSON in the attribute `torch_call`.
import { isInput, ops, tensorName, tensorsOf, texts } from "page/model.js";

const KEY = "torch_call\t";

// An op's arguments as lines of "key<TAB>value", with those of PyTorch spelled out.
export function argumentsOf(op) {
  const inputs = tensorsOf(op).filter(isInput);
  const spell = (value) => {
    if (Array.isArray(value)) return `[${value.map(spell).join(", ")}]`;
    if (value?.constructor !== Object) return JSON.stringify(value);
    const [[kind, content]] = Object.entries(value);
    if (kind === "tensor" && inputs[content] !== undefined) return tensorName(inputs[content]);
    return `${kind} ${typeof content === "string" ? content : JSON.stringify(content)}`;
  };
  const expand = (line) => {
    try {
      const { args, kwargs } = JSON.parse(line.slice(KEY.length));
      const pairs = [
        ...args.map((value, i) => [`argument ${i}`, value]),
        ...Object.entries(kwargs),
      ];
      return pairs.map(([name, value]) => `${name}\t${spell(value)}`);
    } catch {
      return line; // It was cut short, or is a program's own.
    }
  };
  const lines = texts[ops.arguments[op]]?.split("\n") ?? [];
  return lines.flatMap((line) => (line.startsWith(KEY) ? expand(line) : line)).join("\n");
}

// An object that is neither a tensor nor plain data, or a sparse tensor. A generator is made anew.
export const takesUnrecorded = (op) =>
  /\{"opaque":"(?!Generator")|\{"empty":null/.test(texts[ops.arguments[op]] ?? "");
