// The parts that pages are made of.

import { h } from "./dom.js";
import { bare, count } from "./format.js";

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  h("section.card", { "aria-label": title, "data-key": title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), content);

/** @param {"good" | "warn" | "bad" | "info" | "plain"} tone @param {string} text */
export const pill = (tone, text) => h(`span.pill.${tone}`, {}, text);

/** @param {"warn" | "bad" | "info"} tone @param {Child[]} content */
export const banner = (tone, ...content) => h(`p.banner.${tone}`, { role: tone === "info" ? "status" : "alert" }, content);

/** @param {string} label @param {() => unknown} onclick @param {"" | "primary" | "danger"} tone @param {boolean} [disabled] */
export const button = (label, onclick, tone = "", disabled) => h(`button.${tone}`, { type: "button", "data-key": label, onclick, disabled }, label);

/** @param {string} label @param {string} value @param {Child} [note] */
export const tile = (label, value, note) => h("div.tile", {}, h("span", {}, label), h("b", {}, value), h("small", {}, note));

/** Someone else's text, which keeps its spaces and its direction to itself. @param {string | undefined} text */
export const verbatim = (text) => h("bdi", {}, text);

/** A main line with a quieter one beneath it. @param {Child} main @param {Child} detail */
export const stacked = (main, detail) => [main, detail && h("small", {}, detail)];

/** @param {string} destination a qualified name */
export const link = (destination) => h("a", { href: `#destination?${new URLSearchParams({ name: destination })}` }, verbatim(bare(destination)));

/** A link that also says whether it is to a queue or a topic. @param {string} destination */
export const typedLink = (destination) => [link(destination), " ", h("span.kind", {}, destination.split(":")[0])];

/** Another node's console. @param {Member} member */
export const consoleOf = ({ url, host }) => (url && /^https?:\/\//.test(url) ? h("a", { href: url }, url) : verbatim(host));

/** @param {[string, Child][]} pairs those with no value are left out */
export const facts = (pairs) => h("dl", {}, pairs.map(([name, value]) => (value || value === 0) && [h("dt", {}, verbatim(name)), h("dd", {}, value)]));

/** @template T @param {string} title @param {(item: T) => number} value @param {string} [sort] @returns {Column<T>} */
export const numbers = (title, value, sort) => ({ title, kind: "number", sort, cell: (item) => (value(item) ? count(value(item)) : h("span.zero", {}, 0)) });

/**
 * @template T
 * @param {Column<T>[]} columns @param {T[]} items @param {(item: T) => string} key
 * @param {string} empty what to say when there are no items
 * @param {{by: string, choose: (sort: string) => void}} [order]
 */
export function table(columns, items, key, empty, order) {
  if (!items.length) return h("p.empty", {}, empty);
  const heads = columns.map(({ title, kind = "", sort }) =>
    h(`th.${kind}`, { scope: "col", "aria-sort": sort && sort === order?.by && (sort === "name" ? "ascending" : "descending") },
      sort && order ? button(title, () => order.choose(sort)) : title));
  const rows = items.map((item) => h("tr", { "data-key": key(item) }, columns.map(({ cell, kind = "" }) => h(`td.${kind}`, {}, cell(item)))));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, rows)));
}

export const pageSize = 50;

/** @param {number} offset @param {number} shown @param {boolean} more @param {string} total @param {(offset: number) => void} go */
export function pager(offset, shown, more, total, go) {
  return (offset > 0 || more) && h("footer", {},
    h("span", {}, shown > 0 && `${count(offset + 1)}–${count(offset + shown)} ${total}`),
    button("Previous", () => go(Math.max(0, offset - pageSize)), "", offset === 0),
    button("Next", () => go(offset + shown), "", !more));
}
