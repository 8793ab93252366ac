// One picture in a grid, with its yes and no. It holds no answer: `show` draws the status that it is given.

import { thumbnail } from "../pictures/frame.js";
import { h } from "../ui/dom.js";
import { inFull, inShort, pressButtons, shownAnswer } from "../ui/outcome.js";
import { iconButton } from "../ui/widgets.js";

const UNANSWERED = { stands: null, mine: null, votes: [], state: "" };

export class Card {
  /** Whether this tab has answered for it, which keeps it in its place. */
  wasAnswered = false;
  #drawn = "";

  /** `actions` has open, similar and, where they are possible, answer and select. Each takes the card. */
  constructor(picture, actions) {
    const { id, name, path } = (this.picture = picture);
    this.id = id;
    this.frame = thumbnail(picture);
    this.frame.outline(picture.region);
    this.caption = h("span.score.name");
    this.guess = h("span.guess.name");
    const button = (answer, symbol, word) =>
      iconButton(symbol, `${word}: ${name}`, () => actions.answer(this, answer), {
        tabindex: -1,
        title: word,
        "data-answer": answer,
      });
    this.buttons = actions.answer ? [button(true, "yes", "Yes"), button(false, "no", "No")] : [];
    const select = { tabindex: -1, title: "Select (X)", "data-select": true, "aria-pressed": false };
    this.selector =
      actions.select && iconButton("yes", `Select ${name}`, (event) => actions.select(this, event), select);
    const similar = { tabindex: -1, title: "Find similar (S)", "data-similar": true };
    const open = { tabindex: -1, "aria-label": `Open ${name}`, onclick: (event) => actions.open(this, event) };
    // A finger also sets :hover, just before its tap lands on the button that this would reveal.
    const point = (event) =>
      this.element.classList.toggle("pointed", event.type === "pointerenter" && event.pointerType === "mouse");
    this.element = h(
      "article.card",
      { tabindex: -1, "aria-label": name, "data-id": id, onpointerenter: point, onpointerleave: point },
      h("button.open", open, this.frame.element, this.guess),
      this.selector,
      iconButton("search", `Find similar to ${name}`, () => actions.similar(this), similar),
      h("footer", {}, h("div", {}, h("bdi.name", { title: path ?? name }, name), this.caption), this.buttons),
    );
  }

  get isPointedAt() {
    return this.element.classList.contains("pointed");
  }

  rescore({ score, region } = {}) {
    Object.assign(this.picture, { score, region });
    this.frame.outline(region);
  }

  /** With `namesSubject`, the card says which class its buttons are about. */
  show(subject, status = UNANSWERED, namesSubject = false) {
    const drawing = JSON.stringify([status, subject?.name, this.picture.score]);
    if (drawing === this.#drawn) return;
    this.#drawn = drawing;
    Object.assign(this.element.dataset, { answer: shownAnswer(status), state: status.state });
    pressButtons(this.buttons, status);
    const said = inShort(status);
    const score = !said || this.picture.doubted ? this.picture.score?.toFixed(2) : null;
    this.caption.textContent = [said, score].filter(Boolean).join(" · ");
    this.caption.title = inFull(subject, status);
    this.guess.textContent = namesSubject && subject ? `${subject.name}?` : "";
  }
}
