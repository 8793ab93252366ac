// Thumbnails kept by the browser across restarts of the server. Each is encrypted with a key that the server derives
// from the stored image and its file, so it cannot be read once the image is erased, or be found once the file changes.

const MAX_THUMBNAILS = 10_000;
const NONCE_BYTES = 12;

// Storage may be full, or refused in a private window. Thumbnails then come from the server each time.
const opened = Promise.resolve().then(() => caches.open("mimsi-thumbnails"));

export async function recall(secret) {
  try {
    const [name, key] = await derive(secret);
    const bytes = await (await (await opened).match(name))?.arrayBuffer();
    const cipher = bytes && { name: "AES-GCM", iv: bytes.slice(0, NONCE_BYTES) };
    return bytes && (await crypto.subtle.decrypt(cipher, key, bytes.slice(NONCE_BYTES)));
  } catch {
    return undefined;
  }
}

export async function keep(secret, bytes) {
  const [name, key] = await derive(secret);
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const sealed = new Blob([iv, await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, bytes)]);
  await opened.then((cache) => cache.put(name, new Response(sealed))).catch(() => {});
}

/** Drop the oldest. */
export async function trim() {
  const cache = await opened.catch(() => null);
  for (const name of (await cache?.keys())?.slice(0, -MAX_THUMBNAILS) ?? []) await cache.delete(name);
}

async function derive(secret) {
  const digest = await crypto.subtle.digest("SHA-512", new TextEncoder().encode(secret));
  const key = await crypto.subtle.importKey("raw", digest.slice(0, 32), "AES-GCM", false, ["encrypt", "decrypt"]);
  return [`/thumbnails/${new Uint32Array(digest.slice(32, 48)).join("-")}`, key];
}
