// The first page: who is master, what is piling up, and why.

import { handOver } from "./actions.js";
import { get } from "./api.js";
import { destinationColumns } from "./destinations.js";
import { h } from "./dom.js";
import { age, bytes, count, span, time } from "./format.js";
import { record } from "./history.js";
import { plots } from "./plot.js";
import { button, card, consoleOf, facts, pill, stacked, table, tile, verbatim } from "./widgets.js";

/** The name of the history of all destinations together. */
export const everything = "";

/** @param {Member} member @param {Status} status */
function node(member, status) {
  const state = member.role === "master" ? `for ${age(member.since)}` : member.ready ? "ready" : "not ready";
  return h("li", { "data-key": member.id },
    pill(member.role === "master" ? "good" : member.ready ? "info" : "warn", member.role),
    h("div", {}, stacked([h("b", {}, verbatim(member.name)), member.id === status.id && h("span.kind", {}, " this node")], [consoleOf(member), !member.ready && member.waiting && `: ${member.waiting}`])),
    h("span.kind", {}, state));
}

/** @param {Status} status */
function group(status) {
  const { members, replication, lock, store, role } = status;
  const lags = role === "master" ? (replication?.members ?? []).filter((replica) => !replica.master) : [];
  return card("Group", h("span.kind", {}, `epoch ${Math.max(...members.map((member) => member.epoch))}`),
    h("ul.members", {}, members.map((member) => node(member, status)), lock && members.length === 1 && h("li.kind", {}, "No other Baton node is seen.")),
    facts([
      ["Lock", lock], ["Store", store], ["Replication", replication && (replication.async ? "asynchronous" : "synchronous")],
      ...lags.map((r) => /** @type {[string, Child]} */ ([r.name || r.address, [
        r.inSync && r.connected ? pill("good", "in sync") : pill("warn", r.connected ? "catching up" : "away"),
        r.connected && ` lag ${bytes(r.lagBytes)}, ${span(r.lagMillis)}`,
      ]])),
    ]));
}

/** @param {Term[]} terms */
function failovers(terms) {
  return card("Recent masters", "", h("ol.terms", {}, terms.slice(0, 5).map((term, i) =>
    h("li", { "data-key": `${term.epoch} ${term.began}` },
      h("b", {}, verbatim(term.master)),
      h("small", {}, `Epoch ${term.epoch}, from ${time(term.began)}`, term.cause ? `. Ended: ${term.cause}` : i > 0 && ". Ended without a word: it died or was cut off")))));
}

/** @param {string} label @param {Usage} usage */
function limit(label, { used, limit }) {
  const meter = limit > 0 && h("meter", { value: used / limit, low: 0.7, high: 0.9, optimum: 0, "aria-label": label });
  return tile(label, bytes(used), [meter, limit > 0 ? `of ${bytes(limit)}` : "no limit"]);
}

/** @returns {View} */
export function overview() {
  /** @type {Destination[]} */
  let deepest = [];
  /** The totals at two moments about five seconds apart. @type {Totals[]} */
  let recent = [];

  /** @param {Totals} totals */
  function tiles(totals) {
    if (recent.at(-1) !== totals) recent = [...recent.slice(-4), totals];
    const syncs = totals.syncs - recent[0].syncs;
    return h("div.tiles", {},
      tile("Connections", count(totals.connections), totals.blocked ? h("a", { href: "#connections" }, pill("bad", `${count(totals.blocked)} blocked`)) : "none blocked"),
      tile("Consumers", count(totals.consumers), totals.slow ? h("a", { href: "#consumers" }, pill("warn", `${count(totals.slow)} slow`)) : "none slow"),
      tile("Sync time", syncs > 0 ? span((1000 * (totals.syncSeconds - recent[0].syncSeconds)) / syncs) : "–", "until a send is durable"),
      limit("Memory", totals.memory), limit("Store", totals.store), limit("Temporary files", totals.temp));
  }

  return {
    title: "Overview",
    onSlave: true,
    async load(signal) {
      deepest = (await get("destinations", { sort: "size", limit: 8 }, signal)).items;
      deepest.forEach((d) => record(d.destination, d));
    },
    actions: ({ lock }) => lock && button("Hand over", handOver),
    render(status) {
      const { totals, terms } = status;
      const nodes = [group(status), terms.length > 0 && failovers(terms)];
      if (!totals) return h("div.columns", {}, nodes);
      const piles = table(destinationColumns, deepest, (d) => d.destination, "No queues or topics yet.");
      return [
        tiles(totals),
        plots(everything, totals.messages),
        h("div.columns.uneven", {}, card("Deepest destinations", h("a", { href: "#queues" }, "All queues"), piles), h("div.stack", {}, nodes)),
      ];
    },
  };
}
