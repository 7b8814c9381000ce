// Numbers and times, as a person reads them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = whole.format;
export const compact = short.format;

/** @param {number} n */
export const rate = (n) => (n > 0 && n < 9.95 ? n.toFixed(1) : count(n));

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(n / 1024 ** power < 100 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis */
export function span(millis) {
  const units = /** @type {const} */ ([[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]]);
  const [size, name] = units.find(([size]) => millis >= 2 * size) ?? [1, "ms"];
  return `${Number((millis / size).toFixed(millis < 10 ? 2 : 0))} ${name}`;
}

/** How long it is since a time. @param {string} instant */
export function age(instant) {
  const millis = Date.now() - Date.parse(instant);
  return millis < 2000 ? "1 s" : span(millis);
}

/** @param {string | undefined} instant */
export const time = (instant) => (instant ? moment.format(new Date(instant)) : "");

/** A destination's name without its scheme. @param {string} destination */
export const bare = (destination) => destination.replace(/^[a-z-]+:\/\//, "");
