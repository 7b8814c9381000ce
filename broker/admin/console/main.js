// Chooses the page from the address, and keeps it fresh.

import { explain, get, Refusal } from "./api.js";
import { bridgeList, connectionList, consumerList, jobList, subscriptionList } from "./clients.js";
import { destination, destinations } from "./destinations.js";
import { update } from "./dom.js";
import { frame, sections } from "./frame.js";
import { forgetOld, record } from "./history.js";
import { everything, overview } from "./overview.js";

const interval = 1000;
/** How long a node may take to answer before it counts as lost, as when it is frozen. */
const patience = 10_000;

/** @type {Map<string, (parameters: URLSearchParams, leaving: AbortSignal) => View>} */
const routes = new Map(Object.entries({
  overview, destination, queues: () => destinations("queue"), topics: () => destinations("topic"), consumers: () => consumerList(),
  connections: connectionList, subscriptions: () => subscriptionList(), scheduled: jobList, bridges: bridgeList,
}));

/** @type {Parameters<typeof frame>[0]} */
const state = { view: overview(), visit: 0, route: "", lost: false, error: "" };
let visiting = new AbortController();
let polling = new AbortController();
let timer = 0;

function draw() {
  const { view, status, lost } = state;
  const focused = document.activeElement;
  document.title = [view.title, status && `${status.name} (${lost ? "unreachable" : status.role})`, "Baton"].filter(Boolean).join(" · ");
  update(/** @type {Element} */ (document.getElementById("app")), frame(state));
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

async function poll() {
  clearTimeout(timer);
  polling.abort();
  const superseded = (polling = new AbortController()).signal;
  const signal = AbortSignal.any([superseded, AbortSignal.timeout(patience)]);
  try {
    /** @type {Status} */
    const status = await get("status", {}, signal);
    if (status.totals) record(everything, { ...status.totals, size: status.totals.messages });
    state.status = status;
    if (status.totals) await state.view.load(signal);
    [state.lost, state.error] = [false, ""];
  } catch (error) {
    if (superseded.aborted) return;
    [state.lost, state.error] = error instanceof Refusal ? [false, explain(error)] : [true, ""];
  }
  forgetOld();
  draw();
  if (!document.hidden) timer = setTimeout(poll, interval);
}

function navigate() {
  const [name, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  visiting.abort();
  visiting = new AbortController();
  state.view = (routes.get(name) ?? overview)(parameters, visiting.signal);
  state.route = name === "destination" ? (/^(temp-)?topic:/.test(parameters.get("name") ?? "") ? "topics" : "queues") : routes.has(name) ? name : "overview";
  state.error = "";
  state.visit++;
  draw();
  if (state.visit > 1) document.querySelector("main")?.focus();
  poll();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing = event.target instanceof Element && event.target.closest("dialog, input:not([type=checkbox])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const section = sections[Number(event.key) - 1];
  const search = document.querySelector("input[type=search]");
  if (section) location.hash = section.route;
  else if (event.key === "/" && search instanceof HTMLInputElement) search.focus();
  else return;
  event.preventDefault();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", shortcut);
addEventListener("redraw", draw);
addEventListener("refresh", poll);
document.addEventListener("visibilitychange", poll);
navigate();
