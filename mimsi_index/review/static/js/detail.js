// One picture, large: drawing a box on it, answering for it, and going through the grid that it came from.

import { fetchPicture } from "./api.js";
import { drawBoxes } from "./box.js";
import { fill, h, icon, named } from "./dom.js";
import { factsPanel } from "./facts.js";
import { showNoticesIn } from "./notices.js";
import { Frame } from "./pictures.js";
import { searchLike } from "./router.js";
import { iconButton } from "./widgets.js";

export class Detail {
  static #latest = null;

  /** The open one, which the keys act on. */
  static get current() {
    return Detail.#latest?.dialog.open ? Detail.#latest : null;
  }

  #shown = new AbortController();

  /** `picture` is a card's data, or a `droppedFile`. */
  constructor(picture, grid = null) {
    Detail.current?.dialog.close();
    Detail.#latest = this;
    this.grid = grid;
    const onclick = (event) => event.target === this.dialog && this.dialog.close();
    this.dialog = h("dialog.detail", { "aria-label": "Picture", onclick, onclose: () => this.#closed() });
    this.body = h("div.detail-body", { tabindex: -1, autofocus: true });
    addEventListener("popstate", () => this.dialog.close(), { once: true });
    document.body.append(fill(this.dialog, this.body));
    this.#show(picture);
    showNoticesIn(this.dialog);
    this.dialog.showModal();
  }

  moveBy(step) {
    this.grid?.moveBy(step);
    this.follow();
  }

  /** Show the picture at the grid's cursor. */
  follow() {
    if (this.grid?.card) this.#show(this.grid.card.data);
    else if (this.grid) this.dialog.close();
  }

  async answerHere(answer) {
    await this.grid?.answerHere(answer, answer === null ? null : this.box);
    this.follow();
  }

  similar() {
    this.dialog.close();
    searchLike(this.picture, this.box);
  }

  #show(picture) {
    this.#shown.abort();
    const { signal } = (this.#shown = new AbortController());
    const frame = new Frame(picture.name);
    const actions = h("div.row.wrap");
    const setBox = (box) => {
      this.box = box;
      frame.outline(box);
      fill(
        actions,
        this.#actions(() => setBox(picture.region)),
      );
    };
    this.picture = picture;
    setBox(null);
    drawBoxes(frame.picture, setBox);
    if (picture.file) frame.show(picture.file);
    else {
      frame.showThumbnail(picture);
      // Someone who is only passing through should not keep the server decoding.
      const sharpen = () =>
        fetchPicture({ id: picture.id, size: "large" }).then(
          (bytes) => frame.show(bytes),
          () => {},
        );
      setTimeout(() => signal.aborted || sharpen(), 120);
    }
    const heading = h(
      "header.row",
      {},
      h("h2.name", {}, named(picture.name)),
      this.grid && [this.#question(), this.#steps()],
    );
    heading.append(iconButton("no", "Close", () => this.dialog.close(), { title: "Close (Esc)" }));
    // A reason's region is only shown: an answer must not name a box that the user never chose.
    const showReason = (region) => {
      setBox(null);
      frame.outline(region);
    };
    const facts = !picture.file && factsPanel(picture, this.grid?.source.subject, showReason, signal);
    fill(this.body, heading, h("div.stage", {}, frame.element, actions), facts);
    this.body.focus();
  }

  #question() {
    const { concept, name, like } = this.grid.source.subject ?? {};
    const words = like ? "Is it like the example?" : (concept ?? name) && ["Is it “", named(concept ?? name), "”?"];
    return this.grid.answerable && h("p.quiet.name", {}, words);
  }

  #steps() {
    return [
      iconButton("previous", "Previous picture", () => this.moveBy(-1)),
      iconButton("next", "Next picture", () => this.moveBy(1)),
    ];
  }

  #actions(useRegion) {
    const { box, picture } = this;
    const answer = (said, symbol, word) => {
      const state = { "data-answer": said, "aria-pressed": picture.answer === said };
      return h(
        "button",
        { ...state, onclick: () => this.answerHere(said) },
        icon(symbol),
        word,
        box && ", in this box",
      );
    };
    return [
      h("button.primary", { onclick: () => this.similar() }, icon("search"), box ? "Search this box" : "Find similar"),
      !box && picture.region && h("button", { onclick: useRegion }, icon("region"), "Matching region"),
      h("span.quiet.grow", {}, !box && "Drag on the picture to mark a part."),
      this.grid?.answerable && [
        picture.answer !== null && h("button.plain", { onclick: () => this.answerHere(null) }, "Clear"),
        answer(true, "yes", "Yes"),
        answer(false, "no", "No"),
      ],
    ];
  }

  #closed() {
    this.#shown.abort();
    showNoticesIn(Detail.current?.dialog ?? document.body);
    this.dialog.remove();
    if (!document.activeElement.matches("input")) this.grid?.card?.element.focus({ preventScroll: true });
  }
}
