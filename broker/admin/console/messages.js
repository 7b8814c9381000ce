// Browsing a queue. It reads only when asked to, since a selector may have to search millions.

import { operate } from "./actions.js";
import { explain, get } from "./api.js";
import { show, toast } from "./dialog.js";
import { h, redraw } from "./dom.js";
import { bytes, plural, time } from "./format.js";
import { banner, button, card, facts, pager, pageSize, pill, stacked, table, verbatim } from "./widgets.js";

/** How much of a body the dialog shows. */
const bodyLimit = 1 << 20;

/** @param {Message} message */
export const preview = ({ body, base64, kind }) => (base64 || !body ? h("span.kind", {}, body ? kind : "empty") : h("code.preview", {}, body.slice(0, 200)));

/** @param {Message} message */
const isDeadLetter = ({ properties }) => "dlqDeliveryFailureCause" in properties || "originalExpiration" in properties;

/** @param {Message} m */
export function showMessage(m) {
  const properties = Object.entries(m.properties);
  show("Message", (close) => [
    h("div.details", { tabindex: 0 },
      facts([
        ["Id", m.id], ["Destination", m.destination], ["Came from", m.originalDestination], ["Sent", time(m.timestamp)], ["Expires", time(m.expires)],
        ["Delivery", `${m.persistent ? "persistent" : "not persistent"}, priority ${m.priority}`], ["Redeliveries", m.redeliveries || ""],
        ["Correlation id", m.correlationId], ["Reply to", m.replyTo], ["Type", m.type], ["Group", m.group], ["User", m.user],
      ]),
      properties.length > 0 && [h("h3", {}, "Properties"), facts(properties.map(([name, value]) => [name, verbatim(value)]))],
      h("h3", {}, `Body: ${m.kind}, ${bytes(m.size)}`, m.base64 && ", in base64", m.truncated && ", only its start"),
      m.damage ? banner("bad", m.damage) : h("pre", {}, m.body)),
    h("footer", {}, button("Close", close)),
  ]);
}

export class Browser {
  /** @type {Messages | undefined} */
  #page;
  /** @type {Set<string>} */
  #selected = new Set();
  /** The selector of the messages on show, which is what a change applies to. */
  #selector = "";
  #offset = 0;
  #error = "";
  #reading = new AbortController();
  #destination;

  /** @param {string} destination @param {AbortSignal} leaving */
  constructor(destination, leaving) {
    this.#destination = destination;
    leaving.addEventListener("abort", () => this.#reading.abort());
  }

  async read(selector = this.#selector, offset = 0) {
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    [this.#selector, this.#offset, this.#page, this.#error] = [selector, offset, undefined, ""];
    this.#selected.clear();
    redraw();
    try {
      this.#page = await get("messages", { destination: this.#destination, selector, offset, limit: pageSize, bodyLimit: 256 }, signal);
    } catch (error) {
      if (!signal.aborted) this.#error = explain(error);
    }
    redraw();
  }

  /** @param {Message} message */
  async #open(message) {
    try {
      const whole = message.truncated && (await get("messages", { destination: this.#destination, id: message.id, bodyLimit })).items[0];
      showMessage(whole || message); // It may have been consumed since.
    } catch (error) {
      toast(explain(error));
    }
  }

  /** @param {Message} message */
  #checkbox({ id }) {
    const onchange = () => {
      if (!this.#selected.delete(id)) this.#selected.add(id);
      redraw();
    };
    return h("input", { type: "checkbox", "aria-label": `Select ${id}`, checked: this.#selected.has(id), onchange });
  }

  /** @param {Message[]} items */
  #toolbar(items) {
    const which = { ids: [...this.#selected], selector: this.#selector };
    /** @type {import("./actions.js").Operation[]} */
    const verbs = items.some(isDeadLetter) ? ["Retry", "Move", "Copy", "Delete"] : ["Move", "Copy", "Delete"];
    return [
      h("span.scope", {}, which.ids.length ? plural(which.ids.length, "selected message") : which.selector ? "All that match" : "All messages"),
      verbs.map((verb) => button(verb, () => operate(verb, this.#destination, which, () => this.read()), verb === "Delete" ? "danger" : "")),
    ];
  }

  /** @param {boolean} mayChange */
  render(mayChange) {
    const { items, more } = this.#page ?? { items: [], more: false };
    /** @type {Column<Message>[]} */
    const columns = [
      { title: "Message", kind: "wide", cell: (m) => stacked(preview(m), m.id) },
      { title: "", kind: "tight", cell: (m) => isDeadLetter(m) && pill("bad", "dead letter") },
      { title: "Sent", kind: "tight", cell: (m) => time(m.timestamp) },
      { title: "Priority", kind: "number", cell: (m) => m.priority },
      { title: "Size", kind: "number", cell: (m) => bytes(m.size) },
      { title: "", kind: "tight", cell: (m) => button("View", () => this.#open(m)) },
    ];
    if (mayChange) columns.unshift({ title: "", kind: "tight", cell: (m) => this.#checkbox(m) });
    const onsubmit = (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
      event.preventDefault();
      this.read(String(new FormData(event.target).get("selector")).trim());
    };
    const empty = !this.#page ? "Reading…" : this.#selector ? "No message matches the selector." : "No messages.";
    return card("Messages", mayChange && items.length > 0 && this.#toolbar(items),
      h("form.search", { onsubmit },
        h("input", { type: "search", name: "selector", "aria-label": "Selector", spellcheck: "false", placeholder: "Selector, such as region = 'eu' AND JMSPriority > 4" }),
        h("button", { type: "submit" }, "Browse")),
      this.#error ? banner("bad", this.#error) : table(columns, items, (m) => m.id, empty),
      pager(this.#offset, items.length, more, "", (offset) => this.read(this.#selector, offset)));
  }
}
