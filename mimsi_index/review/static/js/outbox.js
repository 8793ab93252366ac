// Answers on their way to the index, saved one at a time in the order given. The first failure holds back the rest
// until it is retried or discarded. Both lists survive a reload of the tab.
//
// An entry is {serial, subject, id, name, answer, previous, box}. A subject is {concept}, {like} or {set, name}.
// An undo is an entry whose `undoes` is the serial of an earlier one.

import { call, index } from "./api.js";

const MAX_UNDO = 1000;

export const sameSubject = (a, b) => ["concept", "like", "set", "name"].every((key) => a?.[key] === b?.[key]);

/** Events: "answer" when the answer to show for a picture changes, "saved", and "change" after anything. */
class Outbox extends EventTarget {
  pending = [];
  saved = [];
  error = null;
  #sending = null;

  restore() {
    Object.assign(this, JSON.parse(sessionStorage.getItem(`outbox-${index.key}`)));
    addEventListener("beforeunload", (event) => this.pending.length && event.preventDefault());
    this.retry();
  }

  /** `answer` is true, false, or null to clear. */
  answer(subject, card, answer, box = null) {
    const last = this.undoable;
    if (
      !box &&
      last?.id === card.id &&
      last.answer === answer &&
      card.answer === answer &&
      sameSubject(last.subject, subject)
    )
      return;
    this.#add({ subject, id: card.id, name: card.name, answer, previous: card.answer ?? null, box });
  }

  get undoable() {
    const undone = new Set(this.pending.map((entry) => entry.undoes));
    return [...this.saved, ...this.pending].findLast((entry) => !entry.undoes && !undone.has(entry.serial));
  }

  /** Take back this tab's last answer, whatever others have answered since. Returns that answer. */
  undo() {
    const last = this.undoable;
    if (!last) return undefined;
    const place = this.pending.indexOf(last);
    if (place > 0 || (place === 0 && this.error)) this.#drop(last);
    else this.#add({ ...last, answer: last.previous, previous: last.answer, undoes: last.serial });
    return last;
  }

  /** A receipt was undone by other means. */
  forget(receipt) {
    this.saved = this.saved.filter((entry) => entry.receipt !== receipt);
    this.#changed();
  }

  retry() {
    this.error = null;
    this.#changed();
  }

  /** Give up the entry that failed, and go on with the rest. */
  discard() {
    const [failed] = this.pending;
    this.saved = this.saved.filter((entry) => entry.serial !== failed.undoes);
    this.#drop(failed);
  }

  /** Resolves when everything is saved or a save has failed, or after a second if another writer holds the index. */
  settled() {
    const drained = async () => {
      while (this.#sending) await this.#sending;
    };
    return Promise.race([drained(), new Promise((resolve) => setTimeout(resolve, 1000))]);
  }

  unsaved(subject, id) {
    return this.pending.findLast((entry) => entry.id === id && sameSubject(entry.subject, subject));
  }

  #add(entry) {
    this.pending.push({ ...entry, serial: crypto.randomUUID() });
    this.#emit("answer", entry);
    this.#changed();
  }

  #drop(entry) {
    if (entry === this.pending[0]) this.error = null;
    this.pending = this.pending.filter((other) => other !== entry && other.undoes !== entry.serial);
    this.#emit("answer", this.unsaved(entry.subject, entry.id) ?? { ...entry, answer: entry.previous });
    this.#changed();
  }

  #changed() {
    if (this.pending.length && !this.error) this.#sending ??= this.#send(this.pending[0]);
    this.#emit("change");
    sessionStorage.setItem(`outbox-${index.key}`, JSON.stringify({ pending: this.pending, saved: this.saved }));
  }

  async #send(entry) {
    const { subject, id, answer, box, undoes } = entry;
    try {
      const target = this.saved.find((other) => other.serial === undoes);
      const result = await (undoes
        ? target && call("undo", { receipt: target.receipt })
        : call("answer", { ...subject, id, answer, box }));
      this.pending.shift();
      this.saved = undoes ? this.saved.filter((other) => other !== target) : [...this.saved, { ...entry, ...result }];
      this.saved = this.saved.slice(-MAX_UNDO);
      this.#emit("saved", { ...entry, ...result });
    } catch (error) {
      this.error = error;
    }
    this.#sending = null;
    this.#changed();
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

export const outbox = new Outbox();
