// A tensor's picture, as picture.c drew it: its values, what is not finite, or its error.
import { colour, h, legend, repaint, surface } from "page/dom.js";
import { count, index, number, whole } from "page/format.js";
import { data, shapeOf, sizeOf } from "page/model.js";
import { magnitudes } from "page/scales.js";

const { pictures } = data;
const SHADES = 32;
const MOST_RINGS = 8;
const PLAIN_CELL = 12; // In pixels: a cell this large is visible without a ring or a crosshair.
const FADED = 0.4; // Of the finite values, beside those that are not.
const HELP = "Point, or use the arrow keys, to read a cell.";

export function pictureOf(reference) {
  if (!(reference > 0)) return undefined;
  const keys = ["width", "cellHeight", "cellWidth", "rows", "columns", "firstCell", "firstBin"];
  const picture = Object.fromEntries(keys.map((key) => [key, pictures[key][reference - 1]]));
  const end = picture.firstCell + picture.rows * picture.columns;
  return { ...picture, cells: data.cells.value.subarray(picture.firstCell, end) };
}

function indexAt(shape, position) {
  const numbers = [];
  for (let dim = shape.length - 1, rest = position; dim >= 0; dim--) {
    numbers[dim] = rest % shape[dim];
    rest = Math.floor(rest / shape[dim]);
  }
  return numbers;
}

function cellAt(picture, shape, numbers) {
  const position = numbers.reduce((sum, place, dim) => sum * shape[dim] + place, 0);
  const row = Math.floor(position / picture.width / picture.cellHeight);
  return row * picture.columns + Math.floor((position % picture.width) / picture.cellWidth);
}

// The positions of a cell's first and last elements.
function corners(picture, cell) {
  const { width, cellHeight, cellWidth, columns } = picture;
  const [row, column] = [Math.floor(cell / columns) * cellHeight, (cell % columns) * cellWidth];
  const lastColumn = Math.min(column + cellWidth, width) - 1;
  return [row * width + column, (row + cellHeight - 1) * width + lastColumn];
}

function describeCell(picture, tensor, cell, noun) {
  const [shape, size] = [shapeOf(tensor), sizeOf(tensor)];
  const [first, corner] = corners(picture, cell);
  if (first >= size) return "past the end";
  const lastRow = Math.floor((size - 1) / picture.width) * picture.width;
  const last = Math.min(corner, lastRow + (corner % picture.width), size - 1);
  const value = Number.isNaN(picture.cells[cell]) ? "NaN" : number(picture.cells[cell], 3);
  const from = index(indexAt(shape, first));
  if (first === last) return `${from}: ${noun} ${value}`;
  return `${from} to ${index(indexAt(shape, last))}: worst ${noun} ${value}`;
}

function ramp(name, strength) {
  const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const [from, to] = [channels(colour("heat-zero")), channels(colour(name))];
  return Array.from({ length: SHADES + 1 }, (_, shade) => {
    const mixed = from.map((start, i) =>
      Math.round(start + ((to[i] - start) * shade * strength) / SHADES),
    );
    return `rgb(${mixed})`;
  });
}

// Logarithmic where a few values dwarf the others, or an error dwarfs the tolerance and so might
// hide a lesser one.
function shading(picture, mode, floor) {
  const top = Math.max(magnitudes(picture.cells)?.[1] ?? 0, floor || 0);
  const sizes = picture.cells.filter((value) => value && Number.isFinite(value)).map(Math.abs);
  const median = sizes.sort()[sizes.length >> 1];
  const usual = floor || median;
  const knee = top > 100 * usual && Math.max(usual, top / (mode === "error" ? 1e300 : 1e6));
  const share = (size) => (knee ? Math.log1p(size / knee) / Math.log1p(top / knee) : size / top);
  return {
    top,
    isLog: Boolean(knee),
    shade: (value) => Math.round(SHADES * share(Math.abs(value))) || 0,
  };
}

function painter(mode, shade, strength) {
  const [zero, nan, above, below] = ["heat-zero", "error", "ink", "minus-infinity"].map(colour);
  const positive = ramp(mode === "error" ? "heat-error" : "heat-positive", strength);
  const negative = ramp("heat-negative", strength);
  return (value) => {
    if (Number.isNaN(value)) return nan;
    if (!Number.isFinite(value)) return mode === "error" ? nan : value > 0 ? above : below;
    return mode === "nonfinite" ? zero : (value < 0 ? negative : positive)[shade(value)];
  };
}

function mapLegend(picture, mode, { top, isLog }, isFaded) {
  const has = (value) => picture.cells.includes(value);
  const isSigned = picture.cells.some((value) => value < 0 && value > -Infinity);
  const gradient = mode === "error" ? "errors" : isSigned ? "signed" : "positive";
  const span = `${isSigned ? number(-top, 3) : 0} to ${number(top, 3)}${isLog ? ", log" : ""}`;
  return legend([
    mode !== "nonfinite" && top > 0 && [`ramp.${gradient}${isFaded ? ".faded" : ""}`, span],
    mode === "error" && has(Infinity) && ["error", "differs in NaN or Inf"],
    has(NaN) && ["error", "NaN"],
    mode !== "error" && has(Infinity) && ["ink", "+Inf"],
    has(-Infinity) && ["minus-infinity", "-Inf"],
  ]);
}

function drawCells(context, picture, size, [width, height], paint) {
  const snap = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
  picture.cells.forEach((value, cell) => {
    if (corners(picture, cell)[0] >= size) return;
    const [row, column] = [Math.floor(cell / picture.columns), cell % picture.columns];
    const [x, y] = [snap(column * width), snap(row * height)];
    context.fillStyle = paint(value);
    context.fillRect(x, y, snap((column + 1) * width) - x, snap((row + 1) * height) - y);
  });
}

// A crosshair that stops short of the cell, so that it hides no part of a bad tile.
function drawCrosshair(context, { rows, columns }, cell, [width, height]) {
  const [x, y] = [((cell % columns) + 0.5) * width, (Math.floor(cell / columns) + 0.5) * height];
  const [gapX, gapY] = [width / 2 + 9, height / 2 + 9];
  const isInCorner = x < 3 * gapX && y < 3 * gapY;
  const lines = isInCorner
    ? `M${x + gapX} ${y} H${columns * width} M${x} ${y + gapY} V${rows * height}`
    : `M${x - gapX} ${y} H${-gapX} M${x} ${y - gapY} V${-gapY}`;
  context.save();
  context.setLineDash([2, 3]);
  context.lineWidth = 1;
  context.strokeStyle = colour("ink");
  context.stroke(new Path2D(lines));
  context.restore();
}

// `mode` is "values", "nonfinite" or "error". An error below `floor` stays pale. `mark` is an index.
export function heatmap(tensor, picture, { title, mode, floor, mark }) {
  const { rows, columns, cells } = picture;
  const [shape, size] = [shapeOf(tensor), sizeOf(tensor)];
  const scale = shading(picture, mode, floor);
  const marked = mark?.length === shape.length ? cellAt(picture, shape, mark) : undefined;
  const bad = [...cells.keys()].filter((cell) => !Number.isFinite(cells[cell]));
  const isFaded = mode === "values" && marked !== undefined && bad.length > 0;
  const ringed = bad.length <= MOST_RINGS ? bad : [];
  const describe = (cell) =>
    describeCell(picture, tensor, cell, mode === "error" ? "error" : "value");
  const readout = h("p.readout", { "aria-live": "polite" }, marked >= 0 ? describe(marked) : HELP);
  let cursor;

  const attributes = { tabindex: 0, role: "application", "aria-label": `${title}. ${HELP}` };
  const canvas = surface(attributes, (context, width, height) => {
    const cellSize = [width / columns, height / rows];
    drawCells(context, picture, size, cellSize, painter(mode, scale.shade, isFaded ? FADED : 1));
    const outline = (cell, name, margin) => {
      const [x, y] = [(cell % columns) * cellSize[0], Math.floor(cell / columns) * cellSize[1]];
      context.beginPath();
      context.roundRect(
        x - margin,
        y - margin,
        ...cellSize.map((side) => side + 2 * margin),
        margin,
      );
      context.strokeStyle = colour(name);
      context.lineWidth = 1.5;
      context.stroke();
    };
    const isPlain = Math.min(...cellSize) >= PLAIN_CELL;
    for (const cell of isPlain ? [] : ringed) outline(cell, "error", 5);
    if (marked >= 0 && isPlain) outline(marked, "ink", 1);
    else if (marked >= 0) drawCrosshair(context, picture, marked, cellSize);
    if (cursor !== undefined) outline(cursor, "ink", 1);
  });
  canvas.style.height = `${Math.min(256, Math.max(32, rows * 24))}px`;

  function select(row, column) {
    const within = (place, length) => Math.min(Math.max(Math.floor(place), 0), length - 1);
    cursor = within(row, rows) * columns + within(column, columns);
    readout.textContent = describe(cursor);
    repaint(canvas);
  }
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) =>
    select((offsetY / canvas.clientHeight) * rows, (offsetX / canvas.clientWidth) * columns),
  );
  const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(moves, event.key) || event.altKey) return;
    event.preventDefault();
    const from = cursor ?? marked ?? 0;
    select(from / columns + moves[event.key][0], (from % columns) + moves[event.key][1]);
  });

  const folded = `${count(Math.ceil(size / picture.width), "row")} of ${whole(picture.width)}`;
  const block = `a cell is the worst of ${whole(picture.cellHeight)} × ${whole(picture.cellWidth)}`;
  const isExact = picture.cellHeight * picture.cellWidth === 1;
  return h(
    "figure.heatmap",
    { "data-mode": mode },
    h("figcaption", h("h3", title), h("span.hint", isExact ? folded : `${folded}; ${block}`)),
    canvas,
    mapLegend(picture, mode, scale, isFaded),
    readout,
  );
}
