// Requests to the server, and what it last said about the index.

import { token } from "./token.js";

const STOPPED = "The server does not answer. Start mimsi review again and open its new link; this tab then carries on.";

export const index = {};

/** POST JSON, with a picture file if one is given. Rejects with a sentence for the user. */
export async function call(name, fields = {}, file = null) {
  const form = new FormData();
  if (file) {
    form.set("fields", JSON.stringify(fields));
    form.set("picture", file);
  }
  const response = await send(name, file ? form : new Blob([JSON.stringify(fields)], { type: "application/json" }));
  return response.json();
}

export async function fetchPicture(fields) {
  const response = await send("picture", new Blob([JSON.stringify(fields)], { type: "application/json" }));
  return response.arrayBuffer();
}

export async function refreshIndex() {
  Object.assign(index, await call("index"));
}

async function send(name, body) {
  const headers = { Authorization: `Bearer ${token()}`, "Mimsi-Index": index.key ?? "" };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body }).catch(() => {
    throw new Error(STOPPED);
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}
