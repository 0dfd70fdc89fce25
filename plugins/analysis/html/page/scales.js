// Axes. A scale has `share(value)`, from 0 at its low end to 1, and `ticks`.

// Round numbers from `low` to `high`, about `wanted` of them.
export function roundTicks(low, high, wanted, base = 10) {
  const rough = (high - low) / wanted;
  if (!(rough > 0 && Number.isFinite(rough))) return [low];
  const unit = base ** Math.floor(Math.log(rough) / Math.log(base));
  const factors = base === 10 ? [1, 2, 5, 10] : [1, 2];
  const step = unit * (factors.find((factor) => factor * unit >= rough) ?? base);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * wanted + 2);
  return Array.from({ length }, (_, i) => (first + i) * step);
}

export function linearScale(low, high, base = 10) {
  const margin = high > low ? 0 : Math.abs(low) / 2 || 1;
  const [from, to] = [low - margin, high + margin];
  return {
    share: (value) => (value / 2 - from / 2) / (to / 2 - from / 2),
    ticks: roundTicks(from, to, 4, base),
  };
}

function powers(from, to, wanted) {
  const stride = Math.max(1, Math.ceil((to - from + 1) / wanted));
  const ticks = [];
  for (let power = to; power >= from; power -= stride) ticks.push(Number(`1e${power}`));
  return ticks;
}

export function logScale(low, high) {
  const to = Math.min(Math.ceil(Math.log10(high) + 0.01), 308);
  const from = Math.floor(Math.log10(low) - 0.2);
  return {
    share: (value) => Math.max(0, (Math.log10(value) - from) / (to - from)),
    ticks: powers(from + 1, to, 4),
  };
}

// Logarithmic on both sides of zero, and linear below `knee`.
export function symmetricScale(knee, reach) {
  const from = Math.floor(Math.log10(knee));
  const depth = (size) => (size < 10 ** from ? size / 10 ** from : 1 + Math.log10(size) - from);
  const full = depth(reach) + 0.2;
  const sizes = powers(from, Math.floor(Math.log10(reach)), 3).filter(
    (size) => depth(size) / full > 0.2,
  );
  return {
    share: (value) => 0.5 + (Math.sign(value) * depth(Math.abs(value))) / full / 2,
    ticks: [0, ...sizes, ...sizes.map((size) => -size)],
  };
}

// The least and the greatest of the finite numbers above zero, in size; or undefined.
export function magnitudes(...columns) {
  let [low, high] = [Infinity, 0];
  for (const column of columns) {
    for (let i = 0; i < column.length; i++) {
      const size = Math.abs(column[i]);
      if (size > 0 && size < Infinity) [low, high] = [Math.min(low, size), Math.max(high, size)];
    }
  }
  return high > 0 ? [low, high] : undefined;
}
