// The lists of queues and topics, and the page of one.

import { create, purge, remove, send, togglePause } from "./actions.js";
import { get } from "./api.js";
import { consumerList, subscriptionList } from "./clients.js";
import { h } from "./dom.js";
import { bare, count, rate } from "./format.js";
import { rateOf, record, samplesOf } from "./history.js";
import { Listing } from "./listing.js";
import { Browser } from "./messages.js";
import { plots, sparkline } from "./plot.js";
import { banner, button, link, numbers, pill, tile } from "./widgets.js";

/** Why messages pile up in a destination, if they do. @param {Destination} d */
function condition(d) {
  if (d.paused) return pill("warn", "paused");
  if (d.size === 0) return "";
  if (d.consumers === 0) return pill("bad", "no consumers");
  const samples = samplesOf(d.destination).slice(-5);
  if (samples.length < 3 || d.size === d.inFlight) return "";
  if (samples.every((sample) => sample.out === 0)) return d.inFlight ? pill("bad", "not acknowledged") : pill("warn", "no consumer takes them");
  return d.size > samples[0].size ? pill("warn", "consumers fall behind") : pill("info", "draining");
}

/** @param {string} title @param {"in" | "out"} direction @returns {Column<Destination>} */
const rates = (title, direction) => ({ title, kind: "number", cell: (d) => rate(rateOf(d.destination, direction)) });

/** @type {Column<Destination>[]} */
export const destinationColumns = [
  { title: "Name", sort: "name", cell: (d) => [link(d.destination), " ", condition(d)] },
  { title: "", kind: "tight", cell: (d) => sparkline(d.destination) },
  numbers("Depth", (d) => d.size, "size"),
  rates("In/s", "in"),
  rates("Out/s", "out"),
  numbers("Consumers", (d) => d.consumers, "consumers"),
];

/** @param {"queue" | "topic"} kind @returns {View} */
export function destinations(kind) {
  /** @type {Listing<Destination>} */
  const list = new Listing("destinations", { kind, sort: "size" });
  /** @type {Column<Destination>[]} */
  const columns = [...destinationColumns, numbers("In flight", (d) => d.inFlight, "inFlight"), numbers("Enqueued", (d) => d.enqueued, "enqueued")];
  return {
    title: kind === "queue" ? "Queues" : "Topics",
    load: async (signal) => (await list.load(signal)).forEach((d) => record(d.destination, d)),
    actions: () => button(`New ${kind}`, () => create(kind), "primary"),
    render: () => list.render({ title: `All ${kind}s`, empty: `No ${kind}s yet. Clients make them by using them.`, key: (d) => d.destination, columns }),
  };
}

/** @param {URLSearchParams} parameters @param {AbortSignal} leaving @returns {View} */
export function destination(parameters, leaving) {
  const name = parameters.get("name") ?? "";
  const kind = /^(temp-)?topic:/.test(name) ? "topic" : "queue";
  const consumers = consumerList({ destination: name });
  const subscriptions = kind === "topic" ? subscriptionList({ destination: name }) : undefined;
  const browser = kind === "queue" ? new Browser(name, leaving) : undefined;
  const reread = () => void browser?.read();
  /** @type {Destination | undefined} */
  let found;
  let loaded = false;
  return {
    title: bare(name),
    async load(signal) {
      /** @type {[Page<Destination>, unknown, unknown]} */
      const [page] = await Promise.all([get("destinations", { destination: name }, signal), consumers.load(signal), subscriptions?.load(signal)]);
      const known = found;
      [found, loaded] = [page.items.find((d) => d.destination === name), true];
      if (found) record(name, found);
      if (found && !known) reread();
    },
    actions() {
      const d = found;
      return d && [
        browser && [button(d.paused ? "Resume" : "Pause", () => togglePause(d)), button("Purge", () => purge(d, reread), "danger")],
        button(`Delete ${kind}`, () => remove(d, kind), "danger"),
        button("Send a message", () => send(name, reread), "primary"),
      ];
    },
    render: (status) => [
      !found ? loaded && banner("info", `No ${kind} has exactly this name.`) : [
        h("div.tiles", {},
          tile("Depth", count(found.size), condition(found)), tile("In flight", count(found.inFlight), "with consumers"),
          tile("Enqueued", count(found.enqueued), "in this term"), tile("Dequeued", count(found.dequeued), "in this term"),
          tile("Expired", count(found.expired), "in this term")),
        plots(name, found.size),
        browser?.render(status.mayChange),
      ],
      subscriptions?.render(status),
      consumers.render(status),
    ],
  };
}
