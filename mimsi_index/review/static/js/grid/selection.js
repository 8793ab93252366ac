// Selecting many pictures of a grid, and the bar that answers for all of them at once.

import { server } from "../server/api.js";
import { askClass, askTag } from "../views/editing.js";
import { fill, h, icon } from "../ui/dom.js";
import { iconButton } from "../ui/widgets.js";

export class Selection {
  /** While it is active, a click on a picture selects it instead of opening it. */
  isActive = false;
  bar = h("div.selection", { role: "toolbar", "aria-label": "Selected pictures", hidden: true });
  #grid;
  #chosen = new Set();
  #anchor = null;

  constructor(grid) {
    this.#grid = grid;
  }

  get cards() {
    return this.#grid.cards.filter((card) => this.#chosen.has(card));
  }

  has(card) {
    return this.#chosen.has(card);
  }

  /** The way in for a finger, which can neither point nor hold Shift. */
  button() {
    const onclick = () => (this.isActive ? this.clear() : this.#draw(true));
    return !server.readonly && h("button.plain", { onclick, title: "Select pictures (X)" }, icon("select"), "Select");
  }

  /** With `range`, select every card from the one that was clicked before. */
  toggle(card, range = false) {
    const { cards } = this.#grid;
    if (range && cards.includes(this.#anchor)) {
      const [first, last] = [cards.indexOf(this.#anchor), cards.indexOf(card)].sort((a, b) => a - b);
      for (const own of cards.slice(first, last + 1)) this.#chosen.add(own);
    } else if (!this.#chosen.delete(card)) this.#chosen.add(card);
    this.#anchor = card;
    this.#draw(this.#chosen.size > 0);
  }

  /** Only as far as the user has scrolled: the pictures further down have not been seen. */
  selectSeen() {
    for (const card of this.#grid.cards)
      if (card.frame.element.getBoundingClientRect().bottom < innerHeight) this.#chosen.add(card);
    this.#draw(true);
  }

  clear() {
    this.#chosen.clear();
    this.#draw(false);
  }

  async answer(said) {
    if (this.cards.length && (await this.#grid.answer(this.cards, said))) this.clear();
  }

  #draw(isActive) {
    this.isActive = isActive;
    this.bar.hidden = !isActive;
    this.#grid.list.classList.toggle("selecting", isActive);
    for (const card of this.#grid.cards) {
      card.element.classList.toggle("selected", this.has(card));
      card.selector?.setAttribute("aria-pressed", this.has(card));
    }
    const pictures = this.cards.map((card) => card.picture);
    const disabled = !pictures.length;
    const answer = (said, symbol, word) =>
      h("button", { "data-answer": said, disabled, onclick: () => this.answer(said) }, icon(symbol), word);
    const form = (ask, symbol, word) =>
      h("button", { disabled, onclick: async () => (await ask(pictures)) && this.clear() }, icon(symbol), word);
    fill(
      this.bar,
      h("strong", { role: "status" }, `${pictures.length} selected`),
      h(
        "button.plain",
        { title: "Select every picture down to here (A)", onclick: () => this.selectSeen() },
        "All so far",
      ),
      this.#grid.isAnswerable && [answer(true, "yes", "Yes"), answer(false, "no", "No")],
      form(askTag, "tag", "Tag…"),
      form(askClass, "classes", "Put in a class…"),
      iconButton("no", "Stop selecting", () => this.clear(), { title: "Stop selecting (Esc)" }),
    );
  }
}
