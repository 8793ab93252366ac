// Pictures kept by the browser across reloads and restarts of the server. Each is encrypted with a key that comes from
// a secret, so it can be neither found nor read once that secret is gone.

const NONCE_BYTES = 12;

/** Storage may be full, or refused in a private window or without TLS. A vault then keeps nothing. */
class Vault {
  constructor(name, room) {
    this.opened = Promise.resolve().then(() => caches.open(name));
    this.opened.catch(() => {});
    this.room = room;
  }

  /** Resolves to a Blob, or to nothing. */
  async recall(secret) {
    try {
      const [name, key] = await derive(secret);
      const bytes = await (await (await this.opened).match(name))?.arrayBuffer();
      const cipher = bytes && { name: "AES-GCM", iv: bytes.slice(0, NONCE_BYTES) };
      return bytes && new Blob([await crypto.subtle.decrypt(cipher, key, bytes.slice(NONCE_BYTES))]);
    } catch {
      return undefined;
    }
  }

  async keep(secret, blob) {
    try {
      const [name, key] = await derive(secret);
      const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
      const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, await blob.arrayBuffer());
      await (await this.opened).put(name, new Response(new Blob([iv, sealed])));
    } catch {
      // It is fetched, or asked for, again.
    }
  }

  /** Drop the oldest. */
  async trim() {
    const cache = await this.opened.catch(() => null);
    for (const name of (await cache?.keys())?.slice(0, -this.room) ?? []) await cache.delete(name);
  }
}

/** The secret is the image's `version`, which changes with its file and cannot be worked out after an erasure. */
export const thumbnails = new Vault("mimsi-thumbnails", 10_000);

/** The files that were searched by. Their secrets last as long as the tab. */
export const searchFiles = new Vault("mimsi-files", 5);

async function derive(secret) {
  const digest = await crypto.subtle.digest("SHA-512", new TextEncoder().encode(secret));
  const key = await crypto.subtle.importKey("raw", digest.slice(0, 32), "AES-GCM", false, ["encrypt", "decrypt"]);
  return [`/sealed/${new Uint32Array(digest.slice(32, 48)).join("-")}`, key];
}
