// How amounts are written.

const withCommas = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
  return withCommas.format(count);
}

/**
 * Return `1 operation` or `1,200 operations`.
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun, plural = `${noun}s`) {
  return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

/**
 * @param {number} amount In the first of the units.
 * @param {number} base
 * @param {string[]} units
 */
function scaled(amount, base, units) {
  let power = 0;
  while (power < units.length - 1 && amount / base ** power >= 999.5) power++;
  return `${Number((amount / base ** power).toPrecision(3))} ${units[power]}`.trim();
}

/** @param {number} count */
export function formatBytes(count) {
  return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/**
 * Return `2,048 bytes (2 KiB)`.
 * @param {number} count
 */
export function formatExactBytes(count) {
  return counted(count, "byte") + (count < 1024 ? "" : ` (${formatBytes(count)})`);
}

/** @param {number} count */
export function formatMacs(count) {
  return scaled(count, 1000, ["", "k", "M", "G", "T", "P"]);
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
  return scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} amount
 * @param {number} whole
 */
export function formatShare(amount, whole) {
  const percent = (100 * amount) / whole;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}
