// The mark that the keys act on. It is always on a card in sight: when the user scrolls away, it comes along.

export class Cursor {
  /** One past the last card is allowed, so that a quick next key cannot overwrite the last answer. */
  position = 0;
  #grid;

  constructor(grid, signal) {
    this.#grid = grid;
    addEventListener("scroll", () => this.bringIntoSight(), { signal, passive: true });
    grid.list.addEventListener("focusin", ({ target }) => {
      const position = grid.cards.findIndex((card) => card.element.contains(target));
      if (position >= 0) this.set(position);
    });
  }

  get card() {
    return this.#grid.cards[this.position];
  }

  set(position) {
    const { list } = this.#grid;
    list.querySelector(".cursor")?.classList.remove("cursor");
    for (const element of list.querySelectorAll('[tabindex="0"]')) element.tabIndex = -1;
    this.position = Math.max(0, position);
    this.card?.element.classList.add("cursor");
    for (const element of this.card ? [this.card.element, ...this.card.buttons] : []) element.tabIndex = 0;
  }

  /** Move the mark, and scroll to it. */
  moveTo(position) {
    this.set(position);
    this.card?.element.focus({ preventScroll: true });
    this.card?.element.scrollIntoView({ block: "nearest" });
  }

  /** Returns the marked card, or nothing if no card is in sight. Behind an open picture, the mark stays on that. */
  bringIntoSight() {
    if (!this.card || isInSight(this.card) || document.querySelector(".detail[open]")) return this.card;
    const position = this.#grid.cards.findIndex(isInSight);
    if (position < 0) return undefined;
    const hadFocus = this.#grid.list.contains(document.activeElement);
    this.set(position);
    if (hadFocus) this.card.element.focus({ preventScroll: true });
    return this.card;
  }
}

/** Whether the middle of its picture is between the header and the bottom of the window. */
function isInSight(card) {
  const { top, height } = card.frame.element.getBoundingClientRect();
  const middle = top + height / 2;
  return middle > Math.max(0, document.querySelector(".top").getBoundingClientRect().bottom) && middle < innerHeight;
}
