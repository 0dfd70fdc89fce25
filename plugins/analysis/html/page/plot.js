// The frame of a chart: axes, zooming, and a cursor that the mouse or the keyboard moves.
import { colour, h, repaint, surface } from "page/dom.js";
import { bisect } from "page/model.js";

const MARGIN = { left: 72, right: 12, top: 6, bottom: 22 };
const HELP = "Drag or press + and − to zoom, 0 to reset. ← → move";

// Charts that share one of these zoom together.
export const viewport = (from, to) => ({ whole: [from, to], shown: [from, to], canvases: [] });

function zoom(view, from, to) {
  const [low, high] = view.whole;
  const span = Math.min(high - low, Math.max(to - from, Math.min(4, high - low)));
  const start = Math.min(Math.max(from, low), high - span);
  view.shown = [start, start + span];
  view.canvases.forEach(repaint);
}

function makeFrame(chart, width, height) {
  const [from, to] = chart.view.shown;
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [top, bottom] = [MARGIN.top + (chart.headroom ?? 0), height - MARGIN.bottom];
  const unit = (right - left) / (to - from || 1);
  return {
    from,
    to,
    left,
    right,
    top,
    bottom,
    unit,
    x: (position) => left + (position - from) * unit,
    y: (value) => bottom - Math.min(Math.max(chart.scale.share(value), 0), 1) * (bottom - top),
    positionAt: (x) => from + (x - left) / unit,
  };
}

function drawAxes(context, frame, chart) {
  context.textAlign = "right";
  for (const tick of chart.scale.ticks) {
    const y = Math.round(frame.y(tick));
    context.fillStyle = colour("grid");
    context.fillRect(frame.left, y, frame.right - frame.left, 1);
    context.fillStyle = colour("muted");
    context.fillText(chart.formatY(tick), frame.left - 8, y, frame.left - 10);
  }
  context.textAlign = "center";
  context.fillStyle = colour("muted");
  for (const [position, text] of chart.labels(frame, context)) {
    const half = context.measureText(text).width / 2;
    const x = Math.min(frame.x(position), frame.right + MARGIN.right - half);
    context.fillText(text, x, frame.bottom + 13);
  }
}

function drawWithin(context, frame, draw) {
  context.save();
  context.beginPath();
  context.rect(frame.left, 0, frame.right - frame.left, frame.bottom + 5);
  context.clip();
  draw?.(context, frame);
  context.restore();
}

function nearestItem(chart, position) {
  const after = bisect(chart.length, (item) => chart.position(item) < position);
  if (after === 0 || after === chart.length) return Math.min(after, chart.length - 1);
  const isAfterNearer = chart.position(after) - position < position - chart.position(after - 1);
  return isAfterNearer ? after : after - 1;
}

// `chart` has `length` items in the order of their `position(item)`. It can `describe(item)` and
// `draw(context, frame)`, and perhaps give an `address(item)` or `pick(frame, x, y)` an item.
export function plot(chart) {
  const { view } = chart;
  const help = chart.address ? `${HELP}, Enter or a click opens.` : `${HELP}.`;
  const readout = h("p.readout", { "aria-live": "polite" }, help);
  const cursor = h("div.cursor", { hidden: "" });
  let frame;
  let item = chart.start ?? 0;
  let dragStart;

  const canvas = surface(
    { tabindex: 0, role: "application", "aria-label": `${chart.label}. ${help}` },
    (context, width, height) => {
      frame = makeFrame(chart, width, height);
      cursor.hidden = true;
      drawWithin(context, frame, chart.background);
      drawAxes(context, frame, chart);
      drawWithin(context, frame, chart.draw);
      chart.annotate?.(context, frame);
    },
  );
  canvas.style.height = `${chart.height}px`;
  view.canvases.push(canvas);

  function showCursor(x, width) {
    cursor.hidden = x < frame.left || x > frame.right;
    Object.assign(cursor.style, { left: `${x}px`, width: `${width}px` });
  }

  function select(chosen) {
    item = Math.min(Math.max(chosen, 0), chart.length - 1);
    readout.textContent = chart.describe(item);
    showCursor(frame.x(chart.position(item)), 1);
  }

  function move(chosen) {
    select(chosen);
    const position = chart.position(item);
    const half = (frame.to - frame.from) / 2;
    if (position < frame.from || position > frame.to) zoom(view, position - half, position + half);
    select(item);
  }

  function magnify(factor) {
    const half = (frame.to - frame.from) / factor / 2;
    zoom(view, chart.position(item) - half, chart.position(item) + half);
    select(item);
  }

  function open() {
    location.hash = chart.address?.(item) ?? location.hash;
  }

  function point({ offsetX: x, offsetY: y }) {
    if (dragStart !== undefined && Math.abs(x - dragStart) > 4)
      showCursor(Math.min(x, dragStart), Math.abs(x - dragStart));
    else select(chart.pick?.(frame, x, y) ?? nearestItem(chart, frame.positionAt(x)));
  }

  const keys = {
    ArrowLeft: () => move(item - 1),
    ArrowRight: () => move(item + 1),
    Home: () => move(0),
    End: () => move(chart.length - 1),
    "+": () => magnify(2),
    "=": () => magnify(2),
    "-": () => magnify(0.5),
    0: () => zoom(view, ...view.whole),
    Enter: open,
  };
  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    dragStart = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
    point(event);
  });
  canvas.addEventListener("pointerup", ({ offsetX: x }) => {
    if (dragStart === undefined) return;
    const [from, to] = [Math.min(x, dragStart), Math.max(x, dragStart)];
    dragStart = undefined;
    if (to - from > 4) zoom(view, frame.positionAt(from), frame.positionAt(to));
    else open();
  });
  canvas.addEventListener("pointercancel", () => (dragStart = undefined));

  const reset = h("button", { type: "button", click: keys[0], hidden: "" }, "Show all");
  canvas.addEventListener("repaint", () => {
    reset.hidden = view.shown[1] - view.shown[0] >= view.whole[1] - view.whole[0];
  });
  return h("figure.plot", h("div.stage", canvas, cursor), h("figcaption", readout, reset));
}

// Shortens `text` from its start, the least specific part of a path.
export function fitText(context, text, width) {
  if (context.measureText(text).width <= width) return text;
  const tail = (length) => `…${text.slice(text.length - length)}`;
  const most = Math.min(text.length, 200);
  const fitting = bisect(most, (length) => context.measureText(tail(length)).width <= width) - 1;
  return fitting > 2 ? tail(fitting) : "";
}

export function cross(context, x, y, size = 3.5) {
  context.moveTo(x - size, y - size);
  context.lineTo(x + size, y + size);
  context.moveTo(x + size, y - size);
  context.lineTo(x - size, y + size);
}
