// One picture, large: drawing a box on it, answering for it, and going through the grid that it came from.

import { drawBoxes } from "../pictures/box.js";
import { fetchLarge, Frame } from "../pictures/frame.js";
import { server } from "../server/api.js";
import { Votes } from "../state/votes.js";
import { fill, h, icon, named, refill } from "../ui/dom.js";
import { searchLike } from "../ui/links.js";
import { inFull, pressButtons, shownAnswer } from "../ui/outcome.js";
import { showOverlay } from "../ui/router.js";
import { showNoticesIn } from "../ui/toast.js";
import { iconButton } from "../ui/widgets.js";
import { factsPanel } from "./facts.js";
import { filmButtons } from "./film.js";

const PASSING_MILLISECONDS = 120;

export class Detail {
  static #latest = null;

  /** The open one, which the keys act on. */
  static get current() {
    return Detail.#latest?.dialog.open ? Detail.#latest : null;
  }

  #shown = new AbortController();

  /** `picture` comes from `describe`, or is a file: {key, name, blob}. Without a `grid`, it may have a `subject`. */
  constructor(picture, { grid = null, subject = null } = {}) {
    Detail.#latest = this;
    this.grid = grid;
    const onclick = (event) => event.target === this.dialog && this.dialog.close();
    this.dialog = h("dialog.detail", { "aria-label": "Picture", onclick, onclose: () => this.#closed() });
    this.body = h("div.detail-body", { tabindex: -1, autofocus: true });
    document.body.append(fill(this.dialog, this.body));
    this.#show(picture, subject);
    showNoticesIn(this.dialog);
    showOverlay(this.dialog);
  }

  /** What Yes and No are about. Choosing another class in the panel changes it. */
  get subject() {
    return this.chosen ?? (this.card && this.grid.subjectOf(this.card));
  }

  moveBy(step) {
    this.grid?.moveBy(step);
    this.follow();
  }

  /** Show the picture at the grid's cursor. */
  follow() {
    const card = this.grid?.cursor.card;
    if (card && card !== this.card) this.#show(card.picture);
    else if (this.grid && !card) this.dialog.close();
  }

  /** A picture that is not on the screen yet takes no answer. */
  async answerHere(said) {
    if (!this.frame.isReady || !this.#isAnswerable) return;
    if (!this.grid) return void this.votes.say(this.subject, [this.picture], said, this.box);
    if (this.grid.cursor.card !== this.card) return this.follow(); // it has left the index meanwhile
    await this.grid.answerHere(said, { box: this.box, subject: this.chosen });
    this.follow();
  }

  similar() {
    searchLike(this.picture, this.box);
  }

  get #isAnswerable() {
    return this.grid ? this.grid.isAnswerable : Boolean(this.chosen) && !server.readonly;
  }

  #show(picture, subject = null) {
    this.#shown.abort();
    const { signal } = (this.#shown = new AbortController());
    const frame = new Frame(picture.name);
    Object.assign(this, { picture, frame, card: this.grid?.cursor.card, chosen: subject, box: null });
    this.votes = this.grid?.votes ?? new Votes(() => this.chosen?.scope, signal);
    this.votes.addEventListener("change", () => this.#drawStatus(), { signal });
    if (subject) this.votes.track([picture.id]).catch(() => {}); // the panel shows the same failure
    drawBoxes(frame.picture, (box) => this.#setBox(box));
    if (picture.blob) frame.show(picture.blob);
    else {
      frame.showThumbnail(picture);
      // Someone who is only passing through should not keep the server decoding.
      const sharpen = () =>
        fetchLarge(picture.id).then(
          (blob) => frame.show(blob),
          () => {},
        );
      setTimeout(() => signal.aborted || sharpen(), PASSING_MILLISECONDS);
    }

    this.question = h("p.asked.name");
    this.outcome = h("p.outcome", { role: "status" });
    this.actions = h("div.row.wrap");
    const steps = this.grid && [
      iconButton("previous", "Previous picture", () => this.moveBy(-1), { "data-repeats": true }),
      iconButton("next", "Next picture", () => this.moveBy(1), { "data-repeats": true }),
    ];
    const close = iconButton("no", "Close", () => this.dialog.close(), { title: "Close (Esc)" });
    const heading = h("header.row", {}, h("h2.name", {}, named(picture.name)), this.question, steps, close);
    const facts = !picture.blob && factsPanel(picture, this.#forPanel(), signal);
    fill(this.body, heading, h("div.stage", {}, frame.element, this.actions, this.outcome), facts);
    this.#setBox(null);
    this.body.focus();
  }

  #forPanel() {
    return {
      subject: this.subject,
      box: () => this.box,
      // A reason's region is only shown: an answer must not name a box that the user never chose.
      showRegion: (region) => {
        this.#setBox(null);
        this.frame.outline(region);
      },
      askAbout: (chosen) => {
        if (chosen.set !== this.subject?.set) return;
        this.chosen = chosen;
        this.#drawStatus();
      },
    };
  }

  #setBox(box) {
    const { picture } = this;
    this.box = box;
    this.frame.outline(box);
    const isWhole = box && this.subject?.takesBoxes === false;
    const extent = box && (isWhole ? ", whole picture" : ", in this box");
    const answer = (said, symbol, word) =>
      h("button", { "data-answer": said, onclick: () => this.answerHere(said) }, icon(symbol), word, extent);
    const hint = isWhole ? "A class is about the whole picture." : !box && "Drag on the picture to mark a part.";
    this.buttons = [answer(true, "yes", "Yes"), answer(false, "no", "No")];
    this.clearButton = h("button.plain", { onclick: () => this.answerHere(null) }, "Clear");
    fill(
      this.actions,
      h("button.primary", { onclick: () => this.similar() }, icon("search"), box ? "Search this box" : "Find similar"),
      filmButtons(picture, this.frame, this.#shown.signal),
      !box &&
        picture.region &&
        h("button", { onclick: () => this.#setBox(picture.region) }, icon("region"), "Matching region"),
      h("span.quiet.grow", {}, hint),
      this.#isAnswerable && h("div.row.answers", {}, this.clearButton, this.buttons),
    );
    this.#drawStatus();
  }

  #drawStatus() {
    const { subject } = this;
    const status = subject && this.votes.status(subject, this.picture.id);
    this.clearButton.hidden = !status || status.mine === null;
    if (!status) return;
    refill(this.question, subject.question);
    refill(this.outcome, inFull(subject, status));
    this.outcome.dataset.answer = shownAnswer(status);
    pressButtons(this.buttons, status);
  }

  #closed() {
    this.#shown.abort();
    showNoticesIn(Detail.current?.dialog ?? document.body);
    this.dialog.remove();
    if (!document.activeElement.matches("input")) this.grid?.cursor.card?.element.focus({ preventScroll: true });
  }
}
