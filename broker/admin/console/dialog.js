// Dialogs, and the notes that say what came of them.

import { explain } from "./api.js";
import { h, refresh, update } from "./dom.js";
import { banner, button } from "./widgets.js";

/** @param {string} text */
export function toast(text) {
  const note = h("p", {}, text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), 6000);
}

/** Makes a change that needs no confirmation. @param {() => Promise<string>} change gives what to tell the operator */
export async function act(change) {
  toast(await change().catch(explain));
  refresh();
}

/** @param {string} title @param {(close: () => void) => Child} content */
export function show(title, content) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  update(dialog, [h("h2", {}, title), content(() => dialog.close())]);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Asks before a change. A refusal keeps the dialog open, with what was typed.
 * @param {{title: string, text?: Child, fields?: Child, verb: string, danger?: boolean}} question
 * @param {(values: Record<string, string>) => Promise<string>} change gives what to tell the operator
 */
export function ask({ title, text, fields, verb, danger }, change) {
  show(title, (close) => {
    const outcome = h("div");
    const confirm = h(danger ? "button.danger.solid" : "button.primary", { type: "submit" }, verb);
    const onsubmit = async (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
      event.preventDefault();
      confirm.toggleAttribute("disabled", true);
      update(outcome, banner("info", "Working…"));
      try {
        toast(await change(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, String(value)]))));
        close();
      } catch (error) {
        update(outcome, banner("bad", explain(error)));
        if (!outcome.isConnected) toast(explain(error));
      }
      confirm.toggleAttribute("disabled", false);
      refresh();
    };
    return h("form", { onsubmit }, text && h("p", {}, text), fields, outcome, h("footer", {}, button("Cancel", close), confirm));
  });
}

/** @param {string} label @param {string} name @param {Record<string, string | number | boolean>} attributes */
export function field(label, name, attributes = {}) {
  const input = h(attributes.rows ? "textarea" : "input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
  return attributes.type === "checkbox" ? h("label.check", {}, input, label) : h("label", {}, label, input);
}
