// The lists of consumers, connections, durable subscriptions, scheduled messages and bridges.

import { disconnect, unschedule, unsubscribe } from "./actions.js";
import { h } from "./dom.js";
import { age, bare, count, plural, span, time } from "./format.js";
import { Listing } from "./listing.js";
import { preview, showMessage } from "./messages.js";
import { button, link, numbers, pill, stacked, typedLink, verbatim } from "./widgets.js";

/**
 * @template T
 * @param {string} title @param {Listing<T>} list
 * @param {Parameters<Listing<T>["render"]>[0]} form
 * @param {(item: T) => Child} [change] the button of each row
 * @returns {View}
 */
function listView(title, list, form, change) {
  return {
    title,
    load: async (signal) => void (await list.load(signal)),
    render: ({ mayChange }) => list.render(change && mayChange ? { ...form, columns: [...form.columns, { title: "", kind: "tight", cell: change }] } : form),
  };
}

/** A selector, without the mark that the broker puts on those of STOMP clients. @param {string} selector */
const where = (selector) => selector && h("code", {}, selector.replace(/^convert_string_expressions:/, ""));

/** @param {Record<string, string>} query */
export function consumerList(query = {}) {
  return listView("Consumers", /** @type {Listing<Consumer>} */ (new Listing("consumers", query)), {
    title: query.destination ? "Consumers" : "All consumers, the slow ones first", empty: "No consumers.", key: (c) => c.id,
    columns: [
      { title: "Destination", sort: "name", cell: (c) => stacked(typedLink(c.destination), where(c.selector)) },
      { title: "Client", cell: (c) => stacked(verbatim(c.clientId), c.remote) },
      { title: "State", cell: (c) => stacked(consumerState(c), c.stalled) },
      { title: "In flight", kind: "number", sort: "inFlight", cell: (c) => stacked(count(c.inFlight), `of ${count(c.prefetch)}`) },
      numbers("Acknowledged", (c) => c.acknowledged),
    ],
  }, (c) => button("Disconnect", () => disconnect(c.connection, c.remote), "danger"));
}

/** @param {Consumer} c */
function consumerState(c) {
  const pace = c.slowSince ? pill("bad", `slow for ${age(c.slowSince)}`) : c.stalled ? pill("warn", "busy") : pill("good", "keeping up");
  return [pace, c.pending > 0 && pill("plain", `${count(c.pending)} waiting`), c.exclusive && pill("plain", "exclusive"), c.browser && pill("plain", "browser")];
}

export function connectionList() {
  return listView("Connections", /** @type {Listing<Connection>} */ (new Listing("connections")), {
    title: "All connections, the blocked ones first", empty: "No client is connected.", key: (c) => c.id,
    columns: [
      { title: "Client", sort: "name", cell: (c) => stacked(verbatim(c.clientId), c.remote) },
      { title: "User", cell: (c) => verbatim(c.user) },
      { title: "Protocol", cell: (c) => [c.protocol, " ", c.network && pill("plain", "bridge")] },
      { title: "State", cell: (c) => (c.blocked ? stacked(pill("bad", "blocked"), c.blocked) : pill("good", "open")) },
      { title: "Age", kind: "number", cell: (c) => age(c.since) },
      numbers("Producers", (c) => c.producers),
      numbers("Consumers", (c) => c.consumers, "consumers"),
    ],
  }, (c) => button("Disconnect", () => disconnect(c.id, c.remote), "danger"));
}

/** @param {Record<string, string>} query */
export function subscriptionList(query = {}) {
  return listView("Subscriptions", /** @type {Listing<DurableSubscription>} */ (new Listing("subscriptions", { sort: "size", ...query })), {
    title: "Durable subscriptions", empty: "No durable subscriptions.", key: (s) => JSON.stringify([s.clientId, s.name]),
    columns: [
      { title: "Name", sort: "name", cell: (s) => stacked(verbatim(s.name), verbatim(s.clientId)) },
      { title: "Topic", cell: (s) => stacked(typedLink(s.destination), where(s.selector)) },
      { title: "State", cell: (s) => (s.connection ? pill("good", "online") : pill("warn", s.offlineSince ? `offline for ${age(s.offlineSince)}` : "offline")) },
      numbers("Depth", (s) => s.size, "size"),
      numbers("In flight", (s) => s.inFlight),
      numbers("Dequeued", (s) => s.dequeued),
    ],
  }, (s) => button("Delete", () => unsubscribe(s), "danger", Boolean(s.connection)));
}

/** @param {Job} job */
function repeats({ cron, repeat, periodMillis }) {
  if (cron) return h("code", {}, cron);
  return repeat === 0 ? "never" : `every ${span(periodMillis)}${repeat > 0 ? `, ${plural(repeat, "more time")}` : ""}`;
}

export function jobList() {
  return listView("Scheduled", /** @type {Listing<Job>} */ (new Listing("scheduled")), {
    title: "Scheduled messages, the earliest first", empty: "Nothing is scheduled.", key: (job) => job.id, unfiltered: true,
    columns: [
      { title: "Due", kind: "tight", cell: (job) => time(job.due) },
      { title: "Destination", cell: (job) => typedLink(job.destination) },
      { title: "Repeats", cell: repeats },
      { title: "Message", kind: "wide", cell: ({ message }) => message && preview(message) },
      { title: "", kind: "tight", cell: ({ message }) => message && button("View", () => showMessage(message)) },
    ],
  }, (job) => button("Delete", () => unschedule(job), "danger"));
}

export function bridgeList() {
  return listView("Bridges", /** @type {Listing<Bridge>} */ (new Listing("bridges")), {
    title: "Bridges to other brokers", empty: "No bridges. A <networkConnector> in the config makes one.", key: (b) => `${b.name} ${b.remote}`,
    columns: [
      { title: "Name", sort: "name", cell: (b) => stacked(verbatim(b.name), b.duplex ? "both ways" : "one way") },
      { title: "To", cell: (b) => stacked(verbatim(b.broker), b.remote) },
      { title: "State", cell: (b) => stacked(b.connected ? pill("good", "connected") : pill("bad", "down"), b.error) },
      { title: "Stranded here", cell: (b) => Object.entries(b.stranded ?? {}).slice(0, 10).map(([queue, n]) => h("div", {}, `${count(n)} in `, link(`queue://${bare(queue)}`))) },
      numbers("Forwarded", (b) => b.forwarded),
      numbers("Received", (b) => b.received),
    ],
  });
}
