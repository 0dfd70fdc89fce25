// The table of ops, with its search, filters and order kept in the address.
import { grid, h, hint } from "page/dom.js";
import { badge } from "page/finding-parts.js";
import { count, duration, number, whole } from "page/format.js";
import { address, opLink } from "page/links.js";
import {
  allOps,
  ops,
  outputsOf,
  ranks,
  run,
  SEVERITIES,
  steps,
  tensors,
  tensorsOf,
  texts,
} from "page/model.js";
import { profile } from "page/profile.js";

const PAGE = 100;

const hasAny = (column) => column.some((value) => !Number.isNaN(value));
const numeric = (key, title, values, format, isShown = hasAny(values)) =>
  isShown && { key, title, values, isNumber: true, cell: (op) => format(values[op]) };

// For each op, the alphabetical rank of its text.
function alphabetical(column) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const sorted = [...new Set(column)].sort((a, b) => compare(texts[a] ?? "", texts[b] ?? ""));
  const places = new Map(sorted.map((text, place) => [text, place]));
  return column.map((text) => places.get(text));
}

function describeOutputs(op) {
  const [first, ...others] = outputsOf(op);
  if (first === undefined) return "";
  const type = `${texts[tensors.dtype[first]] ?? ""} ${texts[tensors.shape[first]] ?? ""}`;
  return others.length > 0 ? `${type} +${others.length}` : type;
}

function listColumns() {
  const hasTypes = ops.type.some(Boolean);
  const error = (value) => (value === Infinity ? "NaN or Inf" : number(value, 3));
  const finding = (op) =>
    ops.severity[op] < SEVERITIES.length && badge(SEVERITIES[ops.severity[op]]);
  const hasFindings = ops.severity.some((severity) => severity < SEVERITIES.length);
  const hasNonfinite = profile.nonfinite.some(Boolean);
  return [
    numeric("id", "#", ops.id, whole, true),
    { key: "name", title: "Op", names: ops.name, cell: opLink },
    hasFindings && { key: "finding", title: "Finding", values: ops.severity, cell: finding },
    hasTypes && { key: "type", title: "Type", names: ops.type, cell: (op) => texts[ops.type[op]] },
    numeric("step", "Step", ops.step, String, steps.length > 1),
    numeric("rank", "Rank", ops.rank, String, ranks.length > 1),
    tensors.length > 0 && { title: "Output", cell: (op) => h("span.type", describeOutputs(op)) },
    numeric("min", "Least", profile.min, number),
    numeric("max", "Greatest", profile.max, number),
    numeric("nonfinite", "NaN, Inf", profile.nonfinite, (n) => n > 0 && whole(n), hasNonfinite),
    numeric("error", profile.errorName, profile.worstError, error),
    numeric("time", "Time", ops.duration, duration),
  ].filter(Boolean);
}

// Each word must be in the op's name, type or file, or in the name of one of its tensors.
function filtered(state) {
  let found = allOps;
  for (const key of ["step", "rank"].filter((name) => state[name]))
    found = found.filter((op) => ops[key][op] === Number(state[key]));
  if (state.findings) found = found.filter((op) => ops.severity[op] < SEVERITIES.length);
  for (const word of (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean)) {
    const has = texts.map((text) => text?.toLowerCase().includes(word));
    const isInTensors = (op) => tensorsOf(op).some((tensor) => has[tensors.name[tensor]]);
    found = found.filter(
      (op) => has[ops.name[op]] || has[ops.type[op]] || has[ops.file[op]] || isInTensors(op),
    );
  }
  return found;
}

// What is unknown comes last, in either direction.
function sorted(found, column, isDescending) {
  const values = column.values ?? alphabetical(column.names);
  const sign = isDescending ? -1 : 1;
  const known = found.filter((op) => !Number.isNaN(values[op]));
  known.sort((a, b) => sign * (values[a] - values[b]) || a - b);
  return known.concat(found.filter((op) => Number.isNaN(values[op])));
}

function controls(state, change) {
  const bind = (key) => ({ name: key, input: ({ target }) => change({ [key]: target.value }) });
  const chooser = (key, title, choices) => {
    const option = (value, text) =>
      h("option", { value, selected: value === (state[key] ?? "") && "" }, text);
    const options = choices.map((choice) => option(String(choice), String(choice)));
    return (
      choices.length > 1 && h("label", title, h("select", bind(key), option("", "all"), options))
    );
  };
  const search = { type: "search", "aria-label": "Search", value: state.q, ...bind("q") };
  const box = {
    type: "checkbox",
    name: "findings",
    checked: Boolean(state.findings) && "",
    input: ({ target }) => change({ findings: target.checked ? "1" : "" }),
  };
  return h(
    "div.controls",
    h("input", { ...search, placeholder: "Search ops, tensors and files ( / )" }),
    chooser("step", "Step", steps),
    chooser("rank", "Rank", ranks),
    h("label", h("input", box), "Only with findings"),
  );
}

export function opList(state) {
  const columns = listColumns();
  const results = h("div");
  const tally = h("p.hint.tally", { "aria-live": "polite" });

  function change(changes) {
    Object.assign(state, { page: "" }, changes);
    history.replaceState(null, "", address(state));
    const focused = results.contains(document.activeElement) && document.activeElement.name;
    show();
    if (focused) results.querySelector(`[name=${focused}]`).focus();
  }

  function heading(column, sortedBy) {
    const isSorted = column === sortedBy;
    const isFirstDown = column.isNumber && !["id", "step", "rank", "min"].includes(column.key);
    const down = (isSorted ? !state.down : isFirstDown) ? "1" : "";
    const click = () => change({ sort: column.key, down });
    return h(
      column.isNumber ? "th.number" : "th",
      { "aria-sort": isSorted && (state.down ? "descending" : "ascending") },
      column.key
        ? h("button", { type: "button", name: column.key, click }, column.title)
        : column.title,
    );
  }

  function show() {
    const sortedBy = columns.find(({ key }) => key && key === state.sort) ?? columns[0];
    const found = sorted(filtered(state), sortedBy, state.down);
    const pages = Math.max(Math.ceil(found.length / PAGE), 1);
    const page = Math.min(Math.max(parseInt(state.page, 10) || 0, 0), pages - 1);
    const rows = found
      .slice(page * PAGE, (page + 1) * PAGE)
      .map((op) =>
        columns.map((column) => h(column.isNumber ? "td.number" : "td", column.cell(op))),
      );
    const turn = (name, text, to) => {
      const disabled = (to < 0 || to >= pages) && "";
      return h(
        "button",
        { type: "button", name, disabled, click: () => change({ page: to }) },
        text,
      );
    };
    const pager = [
      turn("previous", "← Previous", page - 1),
      `Page ${whole(page + 1)} of ${whole(pages)}`,
      turn("next", "Next →", page + 1),
    ];
    tally.textContent = `${whole(found.length)} of ${count(ops.length, "op")}`;
    const head = columns.map((column) => heading(column, sortedBy));
    results.replaceChildren(grid(head, rows), h("div.controls", pages > 1 && pager));
  }

  show();
  return h(
    "section.card",
    h("div.heading", h("h1", "Operations"), tally),
    run.omittedOps > 0 && hint(`Another ${whole(run.omittedOps)} are left out of this page.`),
    controls(state, change),
    results,
  );
}
