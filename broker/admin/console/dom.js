// Builds elements, and brings the page up to date without disturbing focus, selection or typing.
// Nothing here parses markup, so a name or a body can only ever become text.

const svgTags = new Set(["svg", "path"]);
const events = /** @type {const} */ (["onclick", "oninput", "onchange", "onsubmit"]);

/**
 * @param {string} tag a name with any classes, as in "div.card.wide"
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = svgTags.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [new Text(String(child))] : [];
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Makes an element's children like these. One with a data-key is never reused for another key, so a
 * button does not change its meaning under the pointer when rows move.
 * @param {Element} parent @param {Child} children
 */
export function update(parent, children) {
  const spare = Map.groupBy(parent.childNodes, (node) => node.nodeName + keyOf(node));
  const wanted = nodes(children).map((node) => {
    const old = spare.get(node.nodeName + keyOf(node))?.shift();
    return old ? morph(old, node) : node;
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  wanted.forEach((node, i) => parent.childNodes[i] === node || parent.insertBefore(node, parent.childNodes[i] ?? null));
}

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const event of events) Reflect.set(old, event, Reflect.get(fresh, event));
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  update(old, [...fresh.childNodes]);
  return old;
}

/** Asks for the page to be drawn again from what is known. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Asks for fresh data now. */
export const refresh = () => dispatchEvent(new Event("refresh"));
