// Requests to the public HTTP API. Whatever the user asks to store goes through the outbox.

import { token } from "./token.js";

const STOPPED = "The server does not answer. Start it again and open its new link; this tab then carries on.";
const LOCKED = "Open the link that mimsi review printed. It holds a token, which is new at each start.";

/** The most images that one request names or asks for. */
export const BATCH = 200;

/** The index's `name`, `identity` and `readonly`, and the server's `user` and `limits`. */
export const server = {};

/** A tab stays with its first index, even if the address later serves another: its requests are then refused. */
export async function connect() {
  const { indexes, user, limits } = await (await request("v1")).json();
  const [{ name, identity, readonly }] = indexes;
  server.name ??= name;
  server.identity ??= identity;
  Object.assign(server, { readonly, user, limits });
}

/**
 * Call a method of the index. Rejects with a sentence for the user, and the HTTP `status` if there was a reply.
 * A request that others wait behind gives up after some `seconds`, since a broken tunnel can leave it open for good.
 */
export async function call(route, fields = {}, { reviver, seconds } = {}) {
  const response = await post(route, fields, seconds && AbortSignal.timeout(1000 * seconds));
  const reply = JSON.parse(await response.text(), reviver);
  const names = Object.keys(reply);
  return names.length === 1 && ["hits", "result"].includes(names[0]) ? reply[names[0]] : reply;
}

/** Whether the index turned a request down. After any other failure, a write may or may not have been stored. */
export const isRefusal = (error) => [400, 404, 413, 422].includes(error.status);

/** For a route that replies with a picture or a file. */
export const fetchFile = async (route, fields) => (await post(route, fields)).blob();

function post(route, fields, signal) {
  const headers = { "Content-Type": "application/json", "Mimsi-Index": server.identity };
  const body = JSON.stringify(fields);
  return request(`v1/${encodeURIComponent(server.name)}/${route}`, { method: "POST", headers, body, signal });
}

async function request(address, options = {}) {
  const headers = { ...options.headers, Authorization: `Bearer ${token()}` };
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response;
  if (response.status === 401) throw Object.assign(new Error(LOCKED), { status: 401 });
  const { message } = await response.json().catch(() => ({ message: `The server replied ${response.status}.` }));
  throw Object.assign(new Error(message), { status: response.status });
}
