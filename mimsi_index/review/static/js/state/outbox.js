// Every write, on its way to the index. A request is fixed when the user makes it, with its user and its key, and is
// sent unchanged until the server accepts or refuses it. The key makes a repeat harmless, so a lost reply, a reload or
// a second tab needs no special care. Requests wait in localStorage, which outlasts the tab, and go out in order.
//
// An entry is {key, index, order, route, fields, title}. It may have an `answer` ({subject, ids, said}) for cards to
// show meanwhile, a `refusal`, and, for an undo whose receipt is not known yet, the request that it `undoes`.

import { call, isRefusal, server } from "../server/api.js";
import { randomKey, serial } from "../tasks.js";
import { index } from "./index.js";

const PREFIX = "mimsi-outbox:";
const PATIENCE_SECONDS = 120;

/** Events: "added", "saved" (with the `reply`), "refused", "discarded" for an `entry`; "change" after anything. */
class Outbox extends EventTarget {
  /** Why the first waiting entry could not be sent. */
  error = null;
  /** The entries of every index that this address has served. */
  held = readEntries();
  #unread = []; // saved, but the page has not yet read the result back

  constructor() {
    super();
    addEventListener("beforeunload", (event) => this.#needsWarning() && event.preventDefault());
  }

  start() {
    let covered = [];
    index.addEventListener("syncing", () => (covered = this.#unread));
    index.addEventListener("synced", () => {
      this.#unread = this.#unread.filter((entry) => !covered.includes(entry));
      this.#changed();
      this.send();
    });
    index.addEventListener("failed", () => this.send());
    addEventListener("storage", (event) => this.#changedElsewhere(event));
    this.#changed();
    this.send();
  }

  get waiting() {
    return this.held.filter((entry) => entry.index === server.identity && !entry.refusal);
  }

  get refused() {
    return this.held.filter((entry) => entry.index === server.identity && entry.refusal);
  }

  /** The entries whose effect the page cannot see in the index yet, oldest first. */
  get pending() {
    return [...this.#unread, ...this.waiting];
  }

  /** `more` has the `title`, which names the request to the user. */
  add(route, fields, more) {
    const key = randomKey();
    const entry = { key, index: server.identity, route, fields: { ...fields, key }, ...more };
    this.#emit("added", { entry });
    this.#enqueue(entry);
    return entry;
  }

  retryRefused() {
    for (const entry of this.refused) this.#enqueue({ ...entry, refusal: undefined });
  }

  discard(entry) {
    for (const own of [entry, ...this.#undosOf(entry)]) localStorage.removeItem(PREFIX + own.key);
    this.#emit("discarded", { entry });
    this.#changed();
    this.send();
  }

  /** Resolves when an entry is saved and read back, refused, or held. The value is the refusal, if there is one. */
  async outcome({ key }) {
    const isIt = (entry) => entry.key === key;
    await this.#until(() => this.error || index.error || !this.pending.some(isIt));
    return this.refused.find(isIt)?.refusal;
  }

  /** Resolves when nothing is on its way, or after a second if another writer holds the index. */
  settled() {
    const sent = this.#until(() => this.error || !this.waiting.length);
    return Promise.race([sent, new Promise((resolve) => setTimeout(resolve, 1000))]);
  }

  send = serial(async () => {
    for (let entry; (entry = this.waiting[0]);) {
      try {
        this.#saved(entry, await perform(entry));
      } catch (error) {
        if (!isRefusal(error)) return this.#stop(error);
        this.#refused(entry, error.message);
      }
      this.error = null;
      this.#changed();
      index.sync();
    }
  });

  #saved(entry, reply) {
    this.#emit("saved", { entry, reply });
    this.#unread = [...this.#unread, entry];
    localStorage.removeItem(PREFIX + entry.key);
  }

  /** A refused request stored nothing, so it holds back no other. It is kept until the user has seen it. */
  #refused(entry, refusal) {
    if (!localStorage.getItem(PREFIX + entry.key)) return;
    this.#emit("refused", { entry: { ...entry, refusal } });
    if (entry.route === "undo" || this.#undosOf(entry).length) this.discard(entry);
    else localStorage.setItem(PREFIX + entry.key, JSON.stringify({ ...entry, refusal }));
  }

  /** Another tab has added an entry, or has dealt with one. */
  #changedElsewhere({ key, newValue }) {
    if (!key?.startsWith(PREFIX)) return;
    if (newValue === null) {
      this.#unread = [...this.#unread, ...this.waiting.filter((entry) => PREFIX + entry.key === key)];
      index.sync();
    }
    this.#changed();
  }

  #stop(error) {
    this.error = error;
    this.#changed();
  }

  #enqueue(entry) {
    const order = Math.max(Date.now(), (this.held.at(-1)?.order ?? 0) + 1);
    localStorage.setItem(PREFIX + entry.key, JSON.stringify({ ...entry, order }));
    this.#changed();
    this.send();
  }

  #undosOf({ key }) {
    return this.held.filter((entry) => entry.undoes?.fields.key === key);
  }

  /** A page that could not connect does not know its index, and warns about the entries of all. */
  #needsWarning() {
    return (server.identity ? this.waiting : this.held).length > 0;
  }

  async #until(condition) {
    while (!condition()) await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
  }

  #changed() {
    this.held = readEntries();
    if (!this.waiting.length) this.error = null;
    this.#emit("change");
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/** Repeating a request is the way to learn its receipt. */
async function perform({ route, fields, undoes }) {
  if (undoes) fields = { ...fields, receipt: (await perform(undoes)).id };
  return call(route, fields, { seconds: PATIENCE_SECONDS });
}

function readEntries() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
  const entries = names.map((name) => JSON.parse(localStorage.getItem(name))).filter(Boolean);
  return entries.sort((a, b) => a.order - b.order);
}

export const outbox = new Outbox();
