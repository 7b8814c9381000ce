// A list that the node filters, sorts and pages, so that its length costs the browser nothing.

import { get } from "./api.js";
import { h, refresh } from "./dom.js";
import { count } from "./format.js";
import { card, pager, pageSize, table } from "./widgets.js";

/** @template T */
export class Listing {
  /** @type {Page<T> | undefined} */
  page;
  #path;
  #query;

  /** @param {string} path @param {Record<string, string>} query */
  constructor(path, query = {}) {
    this.#path = path;
    this.#query = { sort: "", filter: "", offset: 0, limit: pageSize, ...query };
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    /** @type {Page<T>} */
    const page = (this.page = await get(this.#path, this.#query, signal));
    if (!page.items.length && this.#query.offset > 0) this.#change({}); // The list has shrunk.
    return page.items;
  }

  /** @param {{sort?: string, filter?: string, offset?: number}} settings */
  #change(settings) {
    Object.assign(this.#query, { offset: 0 }, settings);
    refresh();
  }

  /** @param {{title: string, empty: string, key: (item: T) => string, columns: Column<T>[], unfiltered?: boolean}} form */
  render({ title, empty, key, columns, unfiltered }) {
    const { total, items } = this.page ?? { total: 0, items: [] };
    const { sort, filter, offset } = this.#query;
    const oninput = (/** @type {{target: HTMLInputElement}} */ event) => this.#change({ filter: event.target.value });
    return card(title,
      [h("span.total", {}, count(total)), !unfiltered && h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput })],
      table(columns, items, key, !this.page ? "Loading…" : filter ? "Nothing matches the filter." : empty, { by: sort, choose: (sort) => this.#change({ sort }) }),
      pager(offset, items.length, offset + items.length < total, `of ${count(total)}`, (offset) => this.#change({ offset })));
  }
}
