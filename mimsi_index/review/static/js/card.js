// One picture in a grid, with its yes and no.

import { h } from "./dom.js";
import { thumbnail } from "./pictures.js";
import { iconButton } from "./widgets.js";

export class Card {
  /** `actions` has open, similar and, where answers can be given, answer. */
  constructor(data, actions) {
    this.data = data;
    this.frame = thumbnail(data);
    this.score = h("span.score");
    const button = (answer, symbol, word) =>
      iconButton(symbol, `${word}: ${data.name}`, () => actions.answer(this, answer), {
        tabindex: -1,
        title: word,
        "data-answer": answer,
      });
    this.buttons = actions.answer ? [button(true, "yes", "Yes"), button(false, "no", "No")] : [];
    const similar = { tabindex: -1, title: "Find similar (S)", "data-similar": true };
    this.element = h(
      "article.card",
      { tabindex: -1, "aria-label": data.name, "data-id": data.id },
      h(
        "button.open",
        { tabindex: -1, "aria-label": `Open ${data.name}`, onclick: () => actions.open(this) },
        this.frame.element,
      ),
      iconButton("search", `Find similar to ${data.name}`, () => actions.similar(this), similar),
      h("footer", {}, h("div", {}, h("bdi.name", { title: data.name }, data.name), this.score), this.buttons),
    );
    this.rescore(data);
  }

  rescore({ score, region } = {}) {
    Object.assign(this.data, { score, region });
    this.frame.outline(region);
    this.show(this.data.answer, this.element.dataset.state);
  }

  /** `state` is "saving", "failed" or nothing. */
  show(answer, state = "") {
    this.data.answer = answer;
    Object.assign(this.element.dataset, { answer, state });
    for (const button of this.buttons) button.ariaPressed = button.dataset.answer === String(answer);
    const score = answer === null || this.data.doubted ? this.data.score?.toFixed(2) : null;
    const said = { true: "Yes", false: "No" }[answer];
    this.score.textContent = state === "failed" ? "Not saved" : [said, score].filter(Boolean).join(" · ");
  }
}
