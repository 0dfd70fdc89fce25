// Builds elements. A string only ever becomes a text node, so no name is taken for markup.

const isShown = (child) => child instanceof Node || (typeof child === "string" && child !== "");

// h("p.note", {title: "…"}, "text", [more, children]). What is neither text nor a node is skipped.
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  if (content[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(content.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value !== undefined && value !== false) element.setAttribute(name, value);
    }
  }
  for (const child of content.flat(Infinity).filter(isShown)) element.append(child);
  return element;
}

export const section = (title, ...content) => h("section.card", h("h2", title), content);
export const hint = (...content) => h("p.hint", content);

const hasContent = (content) => [content].flat(Infinity).some(isShown);

// A heading that ends in "#" is that of a column of numbers. An empty column is left out.
export function table(headings, rows) {
  const isFilled = headings.map((_, i) => rows.some((row) => hasContent(row[i])));
  const filled = (cells) => cells.filter((_, i) => isFilled[i]);
  const isNumber = headings.map((heading) => heading.endsWith("#"));
  const cell = (tag, content, i) => h(isNumber[i] ? `${tag}.number` : tag, content);
  const head = headings.map((heading, i) => cell("th", heading.replace(/#$/, ""), i));
  return grid(
    filled(head),
    rows.map((row) => filled(row.map((content, i) => cell("td", content, i)))),
  );
}

// The rows after the first `most` are behind a click.
export function foldedTable(headings, rows, most) {
  const rest = rows.slice(most);
  return [
    table(headings, rows.slice(0, most)),
    rest.length > 0 && h("details", h("summary", `${rest.length} more`), table(headings, rest)),
  ];
}

export function grid(head, rows) {
  const body = rows.map((cells) => h("tr", cells));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => hasContent(value));
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const legend = (entries) =>
  h(
    "ul.legend",
    entries.filter(Boolean).map(([key, text]) => h("li", h(`i.key.${key}`), text)),
  );

// "--name" from the style sheet.
export const colour = (name) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// A canvas that `draw(context, width, height)` repaints when its size or the theme changes.
export function surface(attributes, draw) {
  const canvas = h("canvas", { ...attributes, repaint: () => paint() });
  function paint() {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (width === 0) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    draw(context, width, height);
  }
  new ResizeObserver(paint).observe(canvas);
  return canvas;
}

export const repaint = (canvas) => canvas.dispatchEvent(new Event("repaint"));
