// Numbers and names as people read them.

export function number(value, digits = 4) {
  if (Number.isNaN(value)) return "";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  if (Number.isInteger(value) && Math.abs(value) < 1e6) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const isPlain = Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6;
  return isPlain ? String(rounded) : value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

const grouping = new Intl.NumberFormat("en-US");
export const whole = (value) => (Number.isNaN(value) ? "" : grouping.format(value));
export const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (Number.isNaN(share) ? "" : `${number(100 * share, 3)}%`);
export const index = (numbers) => `[${numbers.join(", ")}]`;

export const range = (min, max) => (Number.isNaN(min) ? "" : `${number(min)} to ${number(max)}`);

function scaled(value, base, units) {
  let power = 0;
  while (power < units.length - 1 && value >= base ** (power + 1)) power++;
  return Number.isNaN(value) ? "" : `${number(value / base ** power, 3)} ${units[power]}`;
}
export const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);

const LONG_NAME = 32;
export const leafOf = (name) => name.slice(name.lastIndexOf("/") + 1);

// Splits a long name into its scope and its last part.
export function splitScope(name) {
  const cut = name.length > LONG_NAME ? name.lastIndexOf("/") + 1 : 0;
  return [name.slice(0, cut), name.slice(cut)];
}

// For a POSIX shell.
export function quote(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // The word will be pasted into a terminal, so control characters are escaped.
  const spell = (text) =>
    [...new TextEncoder().encode(text)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`);
  const quoted = `'${word.replaceAll("'", "'\\''")}'`;
  return quoted.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, (text) => `'$'${spell(text).join("")}''`);
}

export const joined = (...parts) => parts.filter(Boolean).join(" · ");
