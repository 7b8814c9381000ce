// Calls the node's JSON API, at paths relative to the page so that a proxy may add a prefix.

/** The node's own refusal, as against a failure to reach it. */
export class Refusal extends Error {}

/** @param {string} path @param {RequestInit} options */
async function call(path, options) {
  const response = await fetch(new URL("api/" + path, location.origin + location.pathname), options);
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(answer.error ?? `the node answers ${response.status} ${response.statusText}`);
}

/**
 * @param {string} path @param {Record<string, string | number>} query @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export function get(path, query, signal) {
  return call(`${path}?${new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]))}`, { signal });
}

/** @param {string} path @param {object} request @returns {Promise<any>} */
export function post(path, request) {
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) });
}

/** Words a failure as a sentence. @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return error instanceof TypeError ? "The node did not answer. A change may or may not have been made." : text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}
