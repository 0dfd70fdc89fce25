// Every view has an address, so that a link to it can be shared.
import { h } from "page/dom.js";
import { splitScope } from "page/format.js";
import { directionOf, opName, opOf, ops, tensorName, tensors, tensorsOf } from "page/model.js";

export function address(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(given)}`;
}

const keyOf = (tensor) => `${directionOf(tensor)}.${tensors.slot[tensor]}`;
const namesakes = (op, key) => tensorsOf(op).filter((tensor) => keyOf(tensor) === key);

export const opAddress = (op) => address({ op: ops.id[op] });

// A source may give two tensors one slot, and then `nth` tells them apart.
export function tensorAddress(tensor) {
  const [op, key] = [opOf[tensor], keyOf(tensor)];
  return address({ op: ops.id[op], tensor: key, nth: namesakes(op, key).indexOf(tensor) || "" });
}

export const tensorAt = (op, parameters) => namesakes(op, parameters.tensor)[parameters.nth ?? 0];

export function scoped(name) {
  const [scope, leaf] = splitScope(name);
  return [scope && h("span.scope", scope), leaf];
}

export const opLink = (op) => h("a.name", { href: opAddress(op) }, scoped(opName(op)));
export const tensorLink = (tensor) =>
  h("a.name", { href: tensorAddress(tensor) }, scoped(tensorName(tensor) || keyOf(tensor)));

export function opLinks(list, most = 6) {
  const links = list.slice(0, most).map((op, i) => [i > 0 && ", ", opLink(op)]);
  return [links, list.length > most && ` and ${list.length - most} more`];
}
