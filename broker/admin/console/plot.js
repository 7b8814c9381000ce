// Plots of a history. Each is an SVG that stretches to its box, with its labels outside it.

import { h } from "./dom.js";
import { compact, count, rate, span } from "./format.js";
import { rateOf, reach, samplesOf } from "./history.js";
import { card } from "./widgets.js";

/** The least round number at or above n whose half is whole too. @param {number} n */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return Math.max(2, unit * ([1, 2, 4, 6, 8].find((factor) => factor * unit >= n) ?? 10));
}

/** @param {string} name @param {("size" | "in" | "out")[]} fields */
function draw(name, fields) {
  const samples = samplesOf(name);
  const now = samples.at(-1)?.time ?? 0;
  const seen = now - (samples[0]?.time ?? 0);
  const width = [30_000, 60_000, 120_000].find((step) => step >= seen) ?? reach;
  const top = ceiling(Math.max(0, ...samples.flatMap((sample) => fields.map((field) => sample[field]))));
  const paths = fields.map((field) => {
    const line = samples.map((s) => `${(100 - (100 * (now - s.time)) / width).toFixed(2)},${(100 - (100 * s[field]) / top).toFixed(1)}`).join(" ");
    return line && [
      h(`path.area.${field}`, { d: `M${line} V100 H${(100 - (100 * seen) / width).toFixed(2)}Z` }),
      h(`path.line.${field}`, { d: `M${line}` }),
    ];
  });
  return { top, width, svg: h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, paths) };
}

/** @param {string} name */
export const sparkline = (name) => h("div.sparkline", {}, draw(name, ["size"]).svg);

/** @param {string} name @param {("size" | "in" | "out")[]} fields */
function plot(name, fields) {
  const { top, width, svg } = draw(name, fields);
  return h("div.plot", {},
    h("div.y", {}, [top, top / 2, 0].map((n) => h("span", {}, compact(n)))),
    svg,
    h("div.x", {}, [`${span(width)} ago`, "now"].map((label) => h("span", {}, label))));
}

/** @param {string} field @param {string} value @param {string} label */
const legend = (field, value, label) => h(`span.legend.${field}`, {}, h("b", {}, value), " ", label);

/** The depth and the rates of a destination, or of all. @param {string} name @param {number} size */
export function plots(name, size) {
  return h("div.columns", {},
    card("Depth", legend("size", count(size), size === 1 ? "message" : "messages"), plot(name, ["size"])),
    card("Messages a second", [legend("in", rate(rateOf(name, "in")), "in"), legend("out", rate(rateOf(name, "out")), "out")], plot(name, ["in", "out"])));
}
