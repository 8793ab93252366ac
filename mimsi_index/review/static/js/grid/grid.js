// A grid of pictures that loads as the user scrolls, takes answers, and comes back to its place.
//
// A source has `fetch({count, skip, films, only})`, which resolves to hits, and `empty()`. It may have:
// - `subject`, which answers are about, or `nameSubject()` to ask for one;
// - `set`, a cluster set whose classes the hits name in `class`: each answer is then about that class;
// - `needsClass`, if a no is not enough: the picture then opens, for the user to choose its class;
// - `pageSize`, `end()` for what follows the last picture, and `live` to follow the ranking after each change.

import { Detail } from "../detail/detail.js";
import { BATCH, server } from "../server/api.js";
import { describe } from "../state/images.js";
import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { Class } from "../state/subjects.js";
import { Votes } from "../state/votes.js";
import { fill, h, named } from "../ui/dom.js";
import { searchLike } from "../ui/links.js";
import { inFull } from "../ui/outcome.js";
import { place } from "../ui/router.js";
import { toast } from "../ui/toast.js";
import { failedState } from "../ui/widgets.js";
import { Card } from "./card.js";
import { Cursor } from "./cursor.js";
import { readScores, rerank, rescore } from "./ranking.js";
import { Selection } from "./selection.js";
import { without } from "./sources.js";

export class Grid {
  static #latest = null;

  /** The grid on the page, which the keys act on. */
  static get current() {
    return Grid.#latest?.signal.aborted ? null : Grid.#latest;
  }

  cards = [];
  list = h("ol.grid", { "aria-label": "Pictures" });
  #end = h("div.grid-end");
  #exhausted = false;
  #work = Promise.resolve();
  #queued = new Set();
  #watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#schedule(this.#extend), {
    rootMargin: "200px",
  });

  /** Stops listening when `signal` aborts. */
  constructor(source, signal) {
    Object.assign(this, { source, signal });
    Grid.#latest = this;
    this.cursor = new Cursor(this, signal);
    this.selection = new Selection(this);
    this.element = h("section", { "aria-busy": true }, this.list, this.#end, this.selection.bar);
    this.votes = new Votes(() => (source.set ? { cluster_set: source.set } : source.subject?.scope), signal);
    this.votes.addEventListener("change", () => this.draw());
    index.follow(() => void (source.live && [rerank, rescore].forEach((step) => this.#schedule(step))), signal);
    index.watch(
      () => index.images,
      () => this.#schedule(this.#dropRemoved),
      signal,
    );
    signal.addEventListener("abort", () => this.#watcher.disconnect());
    signal.addEventListener("shown", () => this.#start());
  }

  get isAnswerable() {
    const { subject, nameSubject, set } = this.source;
    return !server.readonly && Boolean(subject || nameSubject || set);
  }

  get columns() {
    return getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
  }

  subjectOf({ picture }) {
    return picture.class ? new Class(this.source.set, picture.class) : this.source.subject;
  }

  hasAnswer(card) {
    const subject = this.subjectOf(card);
    return Boolean(subject) && this.votes.status(subject, card.id).stands !== null;
  }

  open(card) {
    if (card) new Detail(card.picture, { grid: this });
  }

  moveBy(step) {
    const position = this.cursor.position + step;
    if (position >= 0) this.moveTo(Math.min(position, this.cards.length - 1));
  }

  moveTo(position) {
    this.cursor.moveTo(position);
    if (this.cards.length - position <= this.columns) this.#schedule(this.#extend);
  }

  /** Mark the picture that an answer was about. */
  reveal({ ids }) {
    const position = this.cards.findIndex((card) => card.id === ids[0]);
    if (position >= 0) this.moveTo(position);
  }

  /** Resolves to whether the answer was taken. `subject` replaces the one that the cards ask about. */
  async answer(cards, said, { box, subject } = {}) {
    if (!this.isAnswerable) {
      toast(
        server.readonly ? "This index is open read-only." : "Search for something first: an answer is about a search.",
      );
      return false;
    }
    if (!this.source.set && !(this.source.subject ??= await this.source.nameSubject())) return false;
    for (const group of Map.groupBy(cards, (card) => card.picture.class).values()) {
      const about = subject ?? this.subjectOf(group[0]);
      const entry = this.votes.say(
        about,
        group.map((card) => card.picture),
        said,
        box,
      );
      for (const card of group) card.wasAnswered = true;
      this.#tellIfOverruled(entry, about, group, said);
    }
    if (this.source.needsClass && said === false && cards.length === 1 && !Detail.current) this.open(cards[0]);
    return true;
  }

  /** Answer for the marked card, and go on. The mark moves at once, so the next key is about the next picture. */
  async answerHere(said, options) {
    const card = this.cursor.bringIntoSight();
    if (!card || !(await this.answer([card], said, options)) || said === null) return;
    if (said || !this.source.needsClass) this.moveTo(this.cards.indexOf(card) + 1);
  }

  /** Cards for hits, once all that they show is known. */
  async makeCards(hits) {
    const [pictures] = await Promise.all([describe(hits), this.votes.track(hits.map((hit) => hit.id))]);
    return pictures.map((picture) => new Card(picture, this.#actions));
  }

  /** Show these cards in this order, moving as few elements as possible. */
  arrange(cards) {
    this.cards = cards;
    cards.forEach((card, position) => {
      const item = this.list.children[position] ?? this.list.appendChild(h("li"));
      if (card.element.parentNode !== item) fill(item, card.element);
    });
    while (this.list.children.length > cards.length) this.list.lastChild.remove();
    this.cursor.set(Math.min(this.cursor.position, cards.length));
    this.draw();
  }

  draw() {
    for (const card of this.cards) {
      const subject = this.subjectOf(card);
      card.show(subject, subject ? this.votes.status(subject, card.id) : undefined, Boolean(this.source.set));
    }
  }

  get #actions() {
    const marking = (action) => (card, value) => {
      this.cursor.set(this.cards.indexOf(card));
      action(card, value);
    };
    const select = (card, event) => this.selection.toggle(card, event.shiftKey);
    const selects = (event) =>
      !server.readonly && (this.selection.isActive || event.shiftKey || event.ctrlKey || event.metaKey);
    return {
      open: marking((card, event) => (selects(event) ? select(card, event) : this.open(card))),
      similar: (card) => searchLike(card.picture),
      select: !server.readonly && marking(select),
      answer: this.isAnswerable && marking((card, said) => this.answer([card], said)),
    };
  }

  async #tellIfOverruled(entry, subject, cards, said) {
    if (entry && (await outbox.outcome(entry))) return;
    for (const card of this.signal.aborted ? [] : cards) {
      const status = this.votes.status(subject, card.id);
      const isOverruled = status.mine === said && status.stands !== said && !status.state;
      if (isOverruled) return toast(named(card.picture.name), ". ", inFull(subject, status));
    }
  }

  #start() {
    const [earlier, keep] = place();
    const record = () => {
      const hits = this.cards.map(({ picture }) => ({ id: picture.id, class: picture.class }));
      if (hits.length) keep({ hits, cursor: this.cursor.card?.id, top: this.list.getBoundingClientRect().top });
    };
    this.signal.addEventListener("leave", () => this.signal.aborted || record());
    addEventListener("pagehide", record, { signal: this.signal });
    this.#schedule(earlier ? () => this.#restore(earlier) : this.#extend);
  }

  /** The same pictures in the same order, with their answers and scores as they are now. */
  async #restore({ hits, cursor, top }) {
    const cards = await this.makeCards(hits.filter((hit) => !hit.class || new Class(this.source.set, hit.class).name));
    if (this.signal.aborted) return;
    this.arrange(cards);
    scrollBy(0, this.list.getBoundingClientRect().top - top);
    this.cursor.set(cards.findIndex((card) => card.id === cursor));
    this.cursor.card?.element.focus({ preventScroll: true });
    this.#watcher.observe(this.#end);
    const first = Math.max(0, this.cursor.position - BATCH / 2);
    await readScores(this, cards.slice(first, first + BATCH));
  }

  async #extend() {
    if (this.#exhausted) return;
    const count = this.source.pageSize ?? 60;
    fill(this.#end, h("p.loading", {}, "Loading…"));
    await outbox.settled();
    const shown = new Set(this.cards.map((card) => card.id));
    const hits = (await this.source.fetch({ count, ...without(this.cards) })).filter((hit) => !shown.has(hit.id));
    const cards = await this.makeCards(hits);
    if (this.signal.aborted) return;
    const takesFocus = !this.cursor.card && !document.querySelector("dialog[open], input:focus");
    this.arrange([...this.cards, ...cards]);
    this.#exhausted = hits.length < count;
    const last = this.#exhausted && (this.source.end?.() ?? h("p.quiet", {}, "No more pictures."));
    fill(this.#end, this.cards.length ? last : this.source.empty());
    if (takesFocus) this.cursor.card?.element.focus({ preventScroll: this.cursor.position === 0 });
    this.#watcher.disconnect();
    this.#watcher.observe(this.#end);
  }

  /** The number of pictures has changed: some may have left, and more may follow the last. */
  async #dropRemoved() {
    if (!this.cards.length) return;
    const present = new Set((await describe(this.cards.map(({ id }) => ({ id })))).map((picture) => picture.id));
    const marked = this.cursor.card;
    const cards = this.cards.filter((card) => present.has(card.id));
    this.votes.forget(this.cards.map((card) => card.id).filter((id) => !present.has(id)));
    this.arrange(cards);
    if (cards.includes(marked)) this.cursor.set(cards.indexOf(marked));
    this.#exhausted = false;
    this.#watcher.disconnect();
    this.#watcher.observe(this.#end);
  }

  /** Steps run one at a time, and one that is already waiting is not queued again. */
  #schedule(step) {
    if (this.#queued.has(step)) return;
    this.#queued.add(step);
    this.element.setAttribute("aria-busy", true);
    this.#work = this.#work.then(async () => {
      this.#queued.delete(step);
      if (this.signal.aborted) return;
      await step.call(this, this).catch((error) => this.#failed(step, error));
      this.element.setAttribute("aria-busy", this.#queued.size > 0);
    });
  }

  #failed(step, error) {
    if (step === this.#extend || !this.cards.length) {
      this.#watcher.disconnect();
      fill(
        this.#end,
        failedState(error, () => this.#schedule(step)),
      );
    } else if (error.status === 404)
      index.sync(); // its subject has just gone, which the view is about to learn
    else toast("The list could not be updated. ", error.message);
  }
}
