// What the index holds, as the server last said. The page never edits this copy: it writes through the outbox and
// reads again. Whatever shows stored state follows it, and so learns of any change, by anyone, in one way.

import { call, connect, isRefusal } from "../server/api.js";
import { afterPause, serial } from "../tasks.js";

const POLL_MILLISECONDS = 2000;
const PATIENCE_SECONDS = 60;

/** The form in which the index matches names. */
export const canonical = (name) => name.normalize("NFKC").toUpperCase().toLowerCase().trim();

/** Events: "syncing", then "synced" or "failed"; and "reconnected" at the first success after a failure. */
class Index extends EventTarget {
  images = 0;
  concepts = [];
  sets = [];
  error = null;
  #conceptsById = new Map();
  #conceptsByName = new Map();
  #followers = new Set();
  #followed = null; // the generation that every follower has caught up with

  async start() {
    await connect();
    const [info] = await Promise.all([call("info"), this.#read()]);
    this.readsText = info.text_search;
    this.readsFiles = info.encoder !== "vectors";
    const poll = () => document.hidden || this.sync();
    setInterval(poll, POLL_MILLISECONDS);
    addEventListener("focus", poll);
    document.addEventListener("visibilitychange", poll);
  }

  sync = serial(async () => {
    this.dispatchEvent(new Event("syncing"));
    const reconnecting = Boolean(this.error);
    try {
      if (reconnecting) await connect();
      const generation = await this.#read();
      this.error = null;
      if (reconnecting) this.dispatchEvent(new Event("reconnected"));
      if (reconnecting || generation !== this.#followed) {
        const results = await Promise.allSettled([...this.#followers].map(async (follower) => follower()));
        // A refusal would only be repeated. Any other failure is tried again at the next poll.
        const mayPass = ({ status, reason }) => status === "rejected" && !isRefusal(reason);
        this.#followed = results.some(mayPass) ? null : generation;
      }
    } catch (error) {
      this.error = error;
    }
    this.dispatchEvent(new Event(this.error || this.#followed === null ? "failed" : "synced"));
  });

  /** The server was started again, perhaps for another user. */
  reconnect() {
    this.error ??= new Error("The server was started again.");
    return this.sync();
  }

  /** Calls `follower` after each change. If it returns a promise, an answer shows as "saving" until that resolves. */
  follow(follower, signal) {
    if (signal?.aborted) return;
    this.#followers.add(follower);
    signal?.addEventListener("abort", () => this.#followers.delete(follower));
  }

  /** As `follow`, for figures that are slow to compute. */
  followAfterPause(follower, signal) {
    this.follow(afterPause(follower, 500, signal), signal);
  }

  /** Calls `draw` with the value of `select`, now and whenever that differs. */
  watch(select, draw, signal) {
    let drawn = {};
    const check = () => {
      const value = select();
      if (drawn === JSON.stringify(value)) return;
      drawn = JSON.stringify(value);
      draw(value);
    };
    this.follow(check, signal);
    check();
  }

  concept(id) {
    return this.#conceptsById.get(id);
  }

  conceptNamed(name) {
    return this.#conceptsByName.get(canonical(name));
  }

  set(id) {
    return this.sets.find((own) => own.id === id);
  }

  async #read() {
    const {
      generation,
      images,
      concepts,
      cluster_sets: sets,
    } = await call("definitions", {}, { seconds: PATIENCE_SECONDS });
    Object.assign(this, { images, concepts, sets });
    this.#conceptsById = new Map(concepts.flatMap((own) => [own.id, ...own.merged].map((id) => [id, own])));
    this.#conceptsByName = new Map(concepts.map((own) => [canonical(own.name), own]));
    return generation;
  }
}

export const index = new Index();
