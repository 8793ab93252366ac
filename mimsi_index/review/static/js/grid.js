// A grid of pictures that takes answers and follows the ranking.
//
// A source has `fetch({count, skip, only})`, `empty()`, and optionally a `subject` that answers are about, `nameSubject()` to
// ask for one, `pageSize`, `live` (re-rank after each answer) and `onload(cards)`.

import { index } from "./api.js";
import { Card } from "./card.js";
import { Detail } from "./detail.js";
import { fill, h, named } from "./dom.js";
import { toast } from "./notices.js";
import { outbox, sameSubject } from "./outbox.js";
import { searchLike } from "./router.js";
import { failedState } from "./widgets.js";

const MAX_RERANKED = 120;

export class Grid {
  /** The grid on the page, which the keys act on. */
  static current = null;

  cards = [];
  cursor = 0;
  #exhausted = false;
  #work = Promise.resolve();
  #queued = new Set();

  /** Stops listening when `signal` aborts. */
  constructor(source, signal) {
    Object.assign(this, { source, signal });
    this.list = h("ol.grid", { "aria-label": "Pictures", onfocusin: (event) => this.#follow(event.target) });
    this.end = h("div.grid-end");
    this.element = h("section", {}, this.list, this.end);
    this.watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#schedule(this.#extend), {
      rootMargin: "200px",
    });
    outbox.addEventListener("answer", ({ detail }) => this.#answered(detail), { signal });
    outbox.addEventListener("saved", ({ detail }) => this.#saved(detail), { signal });
    outbox.addEventListener("change", () => this.#markUnsaved(), { signal });
    signal.addEventListener("abort", () => this.watcher.disconnect());
    Grid.current = this;
    this.#schedule(this.#extend);
  }

  get card() {
    return this.cards[this.cursor];
  }

  get answerable() {
    return !index.readonly && Boolean(this.source.subject || this.source.nameSubject);
  }

  get columns() {
    return getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
  }

  open() {
    if (this.card) new Detail(this.card.data, this);
  }

  similar() {
    if (this.card) searchLike(this.card.data);
  }

  moveBy(step) {
    const last = this.cards.length - 1;
    if (this.cursor + step >= 0) this.moveTo(Math.min(this.cursor + step, last));
  }

  /** One past the last card is allowed, so that a quick next key cannot overwrite the last answer. */
  moveTo(place) {
    this.#setCursor(place);
    this.card?.element.focus({ preventScroll: true });
    this.card?.element.scrollIntoView({ block: "nearest" });
    if (this.cards.length - place <= this.columns) this.#schedule(this.#extend);
  }

  reveal(entry) {
    const card = this.#cardOf(entry);
    if (card) this.moveTo(this.cards.indexOf(card));
  }

  /** Resolves to whether the answer was taken. */
  async answer(card, answer, box = null) {
    if (!this.answerable) {
      toast(
        index.readonly ? "This index is open read-only." : "Search for something first: an answer is about a search.",
      );
      return false;
    }
    if (!(this.source.subject ??= await this.source.nameSubject())) return false;
    card.answered = true;
    outbox.answer(this.source.subject, card.data, answer, box);
    return true;
  }

  /** Answer for the card at the cursor, and go on. */
  async answerHere(answer, box = null) {
    const place = this.cursor;
    if (this.card && (await this.answer(this.card, answer, box)) && answer !== null) this.moveTo(place + 1);
  }

  #create(data) {
    const at = (action) => (card, said) => {
      this.#setCursor(this.cards.indexOf(card));
      action(card, said);
    };
    const answer = this.answerable && at((card, said) => this.answer(card, said));
    return new Card(data, { open: at(() => this.open()), similar: at(() => this.similar()), answer });
  }

  #answered(entry) {
    const { subject } = this.source;
    // A yes for another class of the same set is a no for this one.
    const rival = entry.subject.set && entry.subject.set === subject?.set && entry.subject.name !== subject.name;
    if (rival) this.#cardOf({ subject, id: entry.id })?.show(entry.answer ? false : null);
    else this.#cardOf(entry)?.show(entry.answer);
  }

  #saved(entry) {
    if (typeof entry.stands === "boolean") {
      this.#cardOf(entry)?.show(entry.stands);
      toast("Another answer still stands for ", named(entry.name), ". Only your own can be cleared.");
    }
    if (this.source.live) for (const step of [this.#rerank, this.#rescore]) this.#schedule(step);
  }

  #cardOf({ subject, id }) {
    return sameSubject(subject, this.source.subject) ? this.cards.find((card) => card.data.id === id) : undefined;
  }

  #follow(target) {
    const place = this.cards.findIndex((card) => card.element.contains(target));
    if (place >= 0) this.#setCursor(place);
  }

  #setCursor(place) {
    this.list.querySelector(".cursor")?.classList.remove("cursor");
    for (const element of this.list.querySelectorAll('[tabindex="0"]')) element.tabIndex = -1;
    this.cursor = Math.max(0, place);
    this.card?.element.classList.add("cursor");
    for (const element of this.card ? [this.card.element, ...this.card.buttons] : []) element.tabIndex = 0;
  }

  #markUnsaved() {
    for (const card of this.cards) {
      const entry = outbox.unsaved(this.source.subject, card.data.id);
      if (entry) card.show(entry.answer, outbox.error ? "failed" : "saving");
      else if (card.element.dataset.state) card.show(card.data.answer);
    }
  }

  /** Requests run one at a time, and a step that is already waiting is not queued again. */
  #schedule(step) {
    if (this.#queued.has(step)) return this.#work;
    this.#queued.add(step);
    return (this.#work = this.#work.then(async () => {
      this.#queued.delete(step);
      if (this.signal.aborted) return;
      this.element.ariaBusy = "true";
      await step.call(this).catch((error) => this.#failed(step, error));
      this.element.ariaBusy = "false";
    }));
  }

  #failed(step, error) {
    if (step !== this.#extend) toast("The ranking could not be updated. ", error.message);
    else {
      this.watcher.disconnect();
      fill(
        this.end,
        failedState(error, () => this.#schedule(step)),
      );
    }
  }

  async #extend() {
    if (this.#exhausted) return;
    const count = this.source.pageSize ?? 60;
    fill(this.end, h("p.loading", {}, "Loading…"));
    await outbox.settled();
    const found = await this.source.fetch({ count, skip: this.cards.map((card) => card.data.id) });
    if (this.signal.aborted) return;
    const waiting = !this.card && !document.querySelector("dialog[open], input:focus");
    for (const card of found.map((data) => this.#create(data))) {
      this.cards.push(card);
      this.list.append(h("li", {}, card.element));
    }
    this.#exhausted = found.length < count;
    const last = this.#exhausted && h("p.quiet", {}, "No more pictures.");
    fill(this.end, this.cards.length ? last : this.source.empty());
    this.#setCursor(this.cursor);
    if (waiting) this.card?.element.focus({ preventScroll: this.cursor === 0 });
    this.#markUnsaved();
    this.source.onload?.(found);
    this.watcher.disconnect();
    this.watcher.observe(this.end);
  }

  /** A card keeps its place if it is in or above the cursor's row, has an answer, or is under the pointer. */
  #free() {
    const columns = this.columns;
    const first = (Math.floor(this.cursor / columns) + 1) * columns;
    const stays = (card) => card.answered || card.data.answer !== null || card.element.matches(":hover");
    return this.cards.filter((card, place) => place >= first && !stays(card));
  }

  async #rerank() {
    const ids = (cards) => new Set(cards.map((card) => card.data.id));
    const pinnedIds = (free) => ids(this.cards).difference(ids(free));
    const before = this.#free();
    if (!before.length) return;
    const found = await this.source.fetch({
      count: Math.min(before.length, MAX_RERANKED),
      skip: [...pinnedIds(before)],
    });

    // The cursor and the pointer may have moved meanwhile.
    const free = this.#free();
    const pinned = pinnedIds(free);
    const spare = new Map(free.map((card) => [card.data.id, card]));
    const ranked = found
      .filter((data) => !pinned.has(data.id))
      .slice(0, free.length)
      .map((data) => {
        const card = spare.get(data.id) ?? this.#create(data);
        spare.delete(data.id);
        card.rescore(data);
        return card;
      });
    const incoming = [...ranked, ...spare.values()];
    for (const [order, place] of free.map((card) => this.cards.indexOf(card)).entries()) {
      const card = (this.cards[place] = incoming[order]);
      if (card.element.parentNode !== this.list.children[place]) fill(this.list.children[place], card.element);
    }
  }

  /** Bring the scores of the cards that kept their places up to date. */
  async #rescore() {
    const free = new Set(this.#free());
    const kept = this.cards.filter((card) => !free.has(card) && card.data.answer === null).slice(-MAX_RERANKED);
    if (!kept.length || outbox.pending.length) return;
    const found = await this.source.fetch({ count: kept.length, only: kept.map((card) => card.data.id) });
    for (const card of kept) card.rescore(found.find((data) => data.id === card.data.id));
  }
}
