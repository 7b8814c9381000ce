// What the console has seen of depths and counts while it has been open. The plots draw on it.

/** How far back a plot goes, in milliseconds. */
export const reach = 300_000;

/** @typedef {{time: number, size: number, in: number, out: number}} Sample */

/** @type {Map<string, {samples: Sample[], enqueued: number, dequeued: number, time: number}>} */
const series = new Map();

/** @param {string} name @param {{size: number, enqueued: number, dequeued: number}} counts */
export function record(name, { size, enqueued, dequeued }) {
  const time = performance.now();
  const last = series.get(name);
  const seconds = last ? (time - last.time) / 1000 : 0;
  if (last && seconds < 0.9) return; // A rate over so short a time is noise.
  const samples = last?.samples.filter((sample) => sample.time > time - reach) ?? [];
  // Counts start anew with each term.
  if (last && enqueued >= last.enqueued && dequeued >= last.dequeued) {
    samples.push({ time, size, in: (enqueued - last.enqueued) / seconds, out: (dequeued - last.dequeued) / seconds });
  }
  series.set(name, { samples, enqueued, dequeued, time });
}

/** Drops the series that nothing has added to for the length of a plot. */
export function forgetOld() {
  for (const [name, { time }] of series) if (time < performance.now() - reach) series.delete(name);
}

/** @param {string} name */
export const samplesOf = (name) => series.get(name)?.samples ?? [];

/** The mean rate of the last few seconds. @param {string} name @param {"in" | "out"} direction */
export function rateOf(name, direction) {
  const recent = samplesOf(name).slice(-3);
  return recent.reduce((sum, sample) => sum + sample[direction] / recent.length, 0);
}
