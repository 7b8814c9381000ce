// What surrounds every page: the navigation, the node's role and the warnings.

import { h, redraw } from "./dom.js";
import { compact } from "./format.js";
import { banner, button, consoleOf, pill, verbatim } from "./widgets.js";

/** The pages, in the order of their keys 1 to 8. @type {{route: string, label: string, icon: string, total?: "queues" | "topics" | "consumers" | "connections" | "scheduled"}[]} */
export const sections = [
  { route: "overview", label: "Overview", icon: "M3 12h4l3-8 4 16 3-8h4" },
  { route: "queues", label: "Queues", total: "queues", icon: "M4 6h16M4 12h16M4 18h10" },
  { route: "topics", label: "Topics", total: "topics", icon: "M3 12h18M9 12l5-7h7M9 12l5 7h7" },
  { route: "consumers", label: "Consumers", total: "consumers", icon: "M12 3v12m-5-5 5 5 5-5M4 16v4h16v-4" },
  { route: "connections", label: "Connections", total: "connections", icon: "M9 3v5m6-5v5M6 8h12v3a6 6 0 0 1-12 0zm6 9v4" },
  { route: "subscriptions", label: "Subscriptions", icon: "M6 3h12v18l-6-4-6 4z" },
  { route: "scheduled", label: "Scheduled", total: "scheduled", icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18m0 4v5l3 2" },
  { route: "bridges", label: "Bridges", icon: "M4 8h16l-4-4m4 12H4l4 4" },
];

const themes = ["system", "light", "dark"];
const root = document.documentElement.dataset;
root.theme = localStorage.getItem("theme") ?? themes[0];

function nextTheme() {
  localStorage.setItem("theme", (root.theme = themes[(themes.indexOf(root.theme ?? "") + 1) % themes.length]));
  redraw();
}

/** @param {string} current @param {Status | undefined} status */
function sidebar(current, status) {
  return h("aside", {},
    h("div.brand", {}, h("img", { src: "console/logo.svg", alt: "" }), "Baton"),
    h("nav", {}, sections.map(({ route, label, icon, total }, i) =>
      h("a", { href: `#${route}`, "aria-current": route === current && "page", "aria-keyshortcuts": i + 1, title: `Key ${i + 1}` },
        h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: icon })), label,
        total && status?.totals && h("span", {}, compact(status.totals[total]))))),
    h("footer", {},
      status?.user && h("span", {}, verbatim(status.user), status.mayChange ? ", admin" : ", read-only"),
      h("button", { type: "button", onclick: nextTheme }, `Theme: ${root.theme}`),
      h("span", {}, status && `Version ${status.version}`)));
}

/** @param {Status | undefined} status @param {boolean} lost */
function warnings(status, lost) {
  const others = status?.members.slice(1) ?? [];
  if (lost) return banner("bad", "This node does not answer, so what is shown is old. Still trying.", others.map((member, i) => [i ? ", " : " Others in its group: ", consoleOf(member)]));
  const master = others.find((member) => member.role === "master");
  return [
    status?.role === "slave" && banner("info", "This node is a slave. ", master ? ["Queues and clients are on the master, ", consoleOf(master)] : "No Baton master is seen; it may be ActiveMQ, or a failover may be under way."),
    status?.problems.map((problem) => banner("warn", problem[0].toUpperCase() + problem.slice(1))),
  ];
}

/** @param {{view: View, visit: number, route: string, status?: Status, lost: boolean, error: string}} state */
export function frame({ view, visit, route, status, lost, error }) {
  const serving = status?.role === "master";
  return [
    h("div.skip", {}, button("Skip to the content", () => document.querySelector("main")?.focus())),
    sidebar(route, status),
    h(lost ? "main.lost" : "main", { tabindex: -1, "data-key": visit },
      h("header", {},
        h("h1", {}, verbatim(view.title)),
        h("div.role", {}, status && verbatim(status.name), lost ? pill("bad", "unreachable") : status && pill(serving ? "good" : "info", status.role)),
        h("div.actions", {}, serving && !lost && status.mayChange && view.actions?.(status))),
      warnings(status, lost),
      error && banner("bad", error),
      status && (serving || view.onSlave) && view.render(status)),
  ];
}
