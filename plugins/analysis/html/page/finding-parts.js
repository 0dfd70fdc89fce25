// The ways in which a finding is shown.
import { h, table } from "page/dom.js";
import { count, joined } from "page/format.js";
import { opAddress, opLink, tensorAddress } from "page/links.js";
import { findings, opWithId, place, SEVERITIES, tensorOfFinding } from "page/model.js";

const MOST_CARRIERS = 12;
const MOST_ROWS = 20;

export const badge = (severity, text = severity) => h(`span.badge.${severity}`, text);
export const gistOf = (finding) => finding.message.split("\n", 1)[0];
export const opNameOf = (finding) => finding.op + (finding.call > 0 ? `#${finding.call}` : "");
export const placeOf = (finding) => (finding.op === null ? "" : place(finding.step, finding.rank));

export function findingOp(finding) {
  const op = opWithId(finding.opId);
  return op !== undefined ? opLink(op) : finding.op !== null && opNameOf(finding);
}

export function findingAddress(finding) {
  const [tensor, op] = [tensorOfFinding(finding), opWithId(finding.opId)];
  if (tensor !== undefined) return tensorAddress(tensor);
  return op !== undefined ? opAddress(op) : undefined;
}

export function evidence(finding) {
  const lines = finding.message.split("\n").slice(1).filter(Boolean);
  return h(
    "ul.evidence",
    lines.map((line) => h("li", line)),
  );
}

export function sourceOf(finding) {
  if (!finding.file) return undefined;
  const lines = finding.excerpt?.split("\n") ?? [];
  const indent = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  const rows = lines.map((line, i) => {
    const number = finding.excerptLine + i;
    const tag = number === finding.line ? "mark" : "span";
    return h(tag, h("span.gutter", String(number)), line.slice(indent));
  });
  const location = finding.line ? `${finding.file}:${finding.line}` : finding.file;
  return h("div.source", h("code.location", location), rows.length > 0 && h("pre", rows));
}

export function findingBlock(finding) {
  const cause = findings.find((other) => other.id === finding.cause);
  return h(
    "div.finding",
    h("p", badge(finding.severity, `${finding.severity}: ${finding.kind}`), " ", gistOf(finding)),
    evidence(finding),
    cause && cause.opId !== finding.opId && h("p.hint", "It follows from ", findingOp(cause), "."),
  );
}

// From the op where a fault was born to those that only pass it on.
export function chain(origin) {
  const keyOf = (finding) => `${finding.op}\n${finding.call} ${finding.step} ${finding.rank}`;
  const seen = new Set([keyOf(origin)]);
  const carriers = findings.filter((finding) => {
    const isNew = finding.cause === origin.id && finding.op !== null && !seen.has(keyOf(finding));
    return isNew && seen.add(keyOf(finding));
  });
  if (carriers.length === 0) return undefined;
  const link = (finding) => {
    const where = placeOf(finding) !== placeOf(origin) && placeOf(finding);
    const role = finding.details.role === "swallowed" && "swallows it";
    const attributes = { href: findingAddress(finding), title: gistOf(finding) };
    const selector = finding === origin ? "a.origin" : "a";
    return h("li", h(selector, attributes, joined(opNameOf(finding), where, role)));
  };
  const rest = carriers.length - MOST_CARRIERS;
  return h(
    "div.chain",
    h("h3", `Passed on by ${count(carriers.length, "op")}, not to blame`),
    h(
      "ol",
      [origin, ...carriers.slice(0, MOST_CARRIERS)].map(link),
      rest > 0 && h("li", h("a", { href: "#view=ops&findings=1" }, `${rest} more`)),
    ),
  );
}

// Those that follow from no other, with a recurrence in later steps counted, not repeated.
function stories(except) {
  const byKey = new Map();
  for (const finding of findings.filter((each) => each.cause === null && each !== except)) {
    const { severity, kind, op, call, rank, tensor, details } = finding;
    const key = JSON.stringify([
      severity,
      kind,
      op ?? finding.id,
      call,
      rank,
      tensor,
      details.name,
    ]);
    if (byKey.has(key)) byKey.get(key).again++;
    else byKey.set(key, { finding, again: 0 });
  }
  const weight = ({ finding }) => SEVERITIES.indexOf(finding.severity);
  return [...byKey.values()].sort((a, b) => weight(a) - weight(b));
}

export function findingTable(except) {
  const rows = stories(except).map(({ finding, again }) => [
    badge(finding.severity, `${finding.severity}: ${finding.kind}`),
    [findingOp(finding), h("div.hint", joined(placeOf(finding), again && `${again} more like it`))],
    h(
      "a.plain",
      { href: findingAddress(finding) },
      finding.opId ? gistOf(finding) : finding.message,
    ),
  ]);
  if (rows.length === 0) return undefined;
  const headings = ["Finding", "Op", "What is wrong"];
  const rest = rows.slice(MOST_ROWS);
  return [
    table(headings, rows.slice(0, MOST_ROWS)),
    rest.length > 0 && h("details", h("summary", `${rest.length} more`), table(headings, rest)),
  ];
}
