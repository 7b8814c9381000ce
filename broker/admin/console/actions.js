// The changes that an operator can make, each with its dialog.

import { post } from "./api.js";
import { act, ask, field } from "./dialog.js";
import { h } from "./dom.js";
import { bare, count, plural, span } from "./format.js";
import { verbatim } from "./widgets.js";

/** @param {string} text */
const strong = (text) => h("b", {}, verbatim(text));

/** Reads lines of name=value. @param {string} text */
function propertiesOf(text) {
  return Object.fromEntries(text.split(/\r?\n/).filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 0) throw new Error(`Write the property “${line}” as name=value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  }));
}

/** @param {string} destination @param {() => void} done */
export function send(destination, done) {
  const seconds = { type: "number", min: 0, step: "any", placeholder: "none" };
  const fields = [
    field("Body", "body", { rows: 6 }),
    field("Text properties, one name=value on each line", "properties", { rows: 2 }),
    h("div.fields", {},
      field("Priority", "priority", { type: "number", min: 0, max: 9, value: 4, required: true }),
      field("Seconds to live", "ttl", seconds), field("Seconds of delay", "delay", seconds),
      field("Correlation id", "correlationId"), field("Reply to", "replyTo"), field("Type", "type")),
    field("Persistent", "persistent", { type: "checkbox", checked: true }),
  ];
  ask({ title: "Send a message", text: ["To ", strong(bare(destination))], fields, verb: "Send" }, async (values) => {
    const { body, correlationId, replyTo, type } = values;
    await post("messages/send", {
      destination, body, correlationId, replyTo, type, properties: propertiesOf(values.properties),
      priority: Number(values.priority), persistent: "persistent" in values,
      ttlMillis: Math.ceil(1000 * Number(values.ttl)), delayMillis: Math.ceil(1000 * Number(values.delay)),
    });
    done();
    return Number(values.delay) ? "Scheduled the message." : "Sent the message.";
  });
}

const operations = {
  Move: { past: "Moved", note: " Each keeps its id, and is never in both places or in neither." },
  Copy: { past: "Copied", note: " The copies get new ids." },
  Retry: { past: "Retried", note: " Each dead letter goes back to where it came from, and one from a topic to every subscriber; other messages stay." },
  Delete: { past: "Deleted", note: " This cannot be undone." },
};

/** @typedef {keyof typeof operations} Operation */

/**
 * Works on the messages with some ids, else on those that match a selector, else on all.
 * @param {Operation} verb @param {string} destination @param {{ids: string[], selector: string}} which @param {() => void} done
 */
export function operate(verb, destination, { ids, selector }, done) {
  const [selection, scope] = ids.length ? [{ ids }, strong(plural(ids.length, "selected message"))]
    : selector ? [{ selector }, [strong("every message"), " that matches ", h("code", {}, selector)]]
    : [{ all: true }, strong("every message")];
  const { past, note } = operations[verb];
  const fields = (verb === "Move" || verb === "Copy") && field("To a queue, or to topic://name", "to", { required: true });
  const text = [`${verb} `, scope, " in ", strong(bare(destination)), "?", note];
  ask({ title: `${verb} messages`, text, fields, verb, danger: verb === "Delete" }, async ({ to }) => {
    const result = await post(`messages/${verb.toLowerCase()}`, { destination, to: to?.trim(), ...selection });
    done();
    const left = ids.length - result.count;
    const why = verb === "Retry" ? "gone, with a consumer, or no dead letter" : "gone, or with a consumer";
    return `${past} ${plural(result.count, "message")}.${left > 0 ? ` ${count(left)} more: ${why}.` : ""}`;
  });
}

/** @param {Destination} queue @param {() => void} done */
export function purge({ destination, name, size }, done) {
  const text = ["Delete every waiting message in ", strong(name), `? It holds ${plural(size, "message")}. This cannot be undone.`];
  ask({ title: "Purge the queue", text, verb: "Purge", danger: true }, async () => {
    const result = await post("messages/delete", { destination, all: true });
    done();
    return `Purged ${plural(result.count, "message")}.`;
  });
}

/** @param {Destination} queue */
export function togglePause({ destination, paused }) {
  return act(async () => {
    await post(paused ? "destinations/resume" : "destinations/pause", { destination });
    return paused ? "Resumed delivery." : "Paused delivery, until it is resumed or the master changes.";
  });
}

/** @param {string} kind */
export function create(kind) {
  ask({ title: `New ${kind}`, fields: field("Name", "name", { required: true }), verb: "Create" }, async ({ name }) => {
    await post("destinations/create", { destination: `${kind}://${name.trim()}` });
    return `Created the ${kind}.`;
  });
}

/** @param {Destination} target @param {string} kind */
export function remove({ destination, name, size }, kind) {
  const text = ["Delete ", strong(name), ` with its ${plural(size, "message")}? This cannot be undone.`];
  ask({ title: `Delete the ${kind}`, text, verb: "Delete", danger: true }, async () => {
    await post("destinations/delete", { destination });
    location.hash = `${kind}s`;
    return `Deleted the ${kind}.`;
  });
}

/** @param {DurableSubscription} subscription */
export function unsubscribe({ clientId, name, size }) {
  const text = ["Delete ", strong(name), " of the client ", strong(clientId), ` with its ${plural(size, "message")}? This cannot be undone.`];
  ask({ title: "Delete the subscription", text, verb: "Delete", danger: true }, async () => {
    await post("subscriptions/delete", { clientId, name });
    return "Deleted the subscription.";
  });
}

/** @param {Job} job */
export function unschedule({ id, destination }) {
  const text = ["Delete this message for ", strong(bare(destination)), ", with all its repeats? This cannot be undone."];
  ask({ title: "Delete the scheduled message", text, verb: "Delete", danger: true }, async () => {
    await post("scheduled/delete", { id });
    return "Deleted the scheduled message.";
  });
}

/** @param {string} id @param {string} remote */
export function disconnect(id, remote) {
  const text = ["Drop the client at ", strong(remote), "? What it has not acknowledged is delivered again."];
  ask({ title: "Close the connection", text, verb: "Disconnect", danger: true }, async () => {
    await post("connections/close", { id });
    return "Closed the connection.";
  });
}

export function handOver() {
  const text = "This node becomes a slave, and another takes over. Clients reconnect by their failover URLs; confirmed persistent messages are kept.";
  const fields = field("Even if no slave is seen to be ready, as when the slave is ActiveMQ", "force", { type: "checkbox" });
  ask({ title: "Hand over to a slave", text, fields, verb: "Hand over" }, async (values) => {
    const { master, millis } = await post("handover", { force: "force" in values });
    return master ? `Handed over in ${span(millis)}.` : "Stepped down. No Baton node has taken over.";
  });
}
