// A picture's tags, the rejected ones too, each with its yes and no and its reasons.

import { thumbnail } from "../pictures/frame.js";
import { call, server } from "../server/api.js";
import { describe } from "../state/images.js";
import { index } from "../state/index.js";
import { Concept } from "../state/subjects.js";
import { Votes } from "../state/votes.js";
import { h, named, percent, refill } from "../ui/dom.js";
import { inFull, inShort, pressButtons, shownAnswer } from "../ui/outcome.js";
import { datalist, filler, iconButton, meter, oneField } from "../ui/widgets.js";
import { addTag } from "../views/editing.js";

const REASONS = 6;

export class TagList {
  #rows = []; // a row stays while the picture is open, so an answer never moves the others under the pointer
  #list = h("div");
  #none = h(
    "p.quiet",
    { hidden: true },
    server.readonly ? "No tags." : "No tags yet. Add one, and it spreads to similar pictures.",
  );

  constructor(picture, view, signal) {
    Object.assign(this, { picture, view });
    this.votes = new Votes(() => ({}), signal);
    this.votes.addEventListener("change", () => this.#rows.forEach((row) => row.draw()));
    const names = index.concepts.filter((concept) => !concept.hidden).map((concept) => concept.name);
    const add = (name) => addTag(name, [picture]);
    const adding = !server.readonly && [oneField("Add a tag", "Add", add, { list: "tags" }), datalist("tags", names)];
    this.element = h("div", {}, h("h3", {}, "Tags"), this.#list, this.#none, adding);
  }

  /** Takes the reply of `annotate`. What was searched for comes first, even if it is private. */
  async update(found) {
    const { picture, view } = this;
    const searched = view.subject instanceof Concept ? view.subject : null;
    // A name without a yes has no score in an index that cannot read it.
    const scoreSearch = searched && call("scores", { concept: searched.ref, refs: [picture.id] }).catch(() => []);
    const [searchScores] = await Promise.all([scoreSearch, this.votes.track([picture.id])]);
    const scores = new Map(found.filter((tag) => tag.cluster_set === null).map((tag) => [tag.concept, tag.score]));
    const voted = this.votes.of(picture.id).votes.map((vote) => vote.name);
    const tags = [...scores.keys(), ...voted]
      .map((name) => index.conceptNamed(name))
      .filter((own) => own && !own.hidden);
    if (searched) scores.set(searched.name, searchScores[0]);

    for (const concept of [searched, ...tags.map((own) => new Concept(own))].filter(Boolean)) {
      if (this.#rows.some((row) => row.concept.key === concept.key)) continue;
      this.#rows.push(new TagRow(concept, this, concept === searched));
      this.#list.append(this.#rows.at(-1).element);
    }
    for (const row of this.#rows) row.draw(scores);
    this.#none.hidden = this.#rows.some((row) => !row.element.hidden);
  }
}

class TagRow {
  #summary = h("summary");
  #score;

  constructor(concept, { picture, view, votes }, isSearched) {
    Object.assign(this, { concept, picture, votes, isSearched });
    const button = (said, symbol, word) =>
      iconButton(symbol, word, () => votes.say(concept, [picture], said, view.box()), { "data-answer": said });
    this.buttons = [button(true, "yes", "Yes"), button(false, "no", "No")];
    const reasons = h("div.reasons");
    const explain = filler(reasons, () => readReasons(concept, picture, view), drawReasons);
    const ontoggle = (event) => event.target.open && explain();
    this.element = h(
      "div.tag",
      {},
      h("details", { name: "tag", ontoggle }, this.#summary, reasons),
      !server.readonly && h("div.row", {}, this.buttons),
    );
  }

  /** `scores` maps names to predictions. Without it, the row keeps the one it has. */
  draw(scores) {
    const { concept, isSearched } = this;
    if (scores) this.#score = scores.get(concept.name);
    const status = this.votes.status(concept, this.picture.id);
    const predicted = this.#score === undefined ? "not predicted" : `predicted, ${percent(this.#score)}`;
    const state = h(
      "span",
      { "data-answer": shownAnswer(status), title: inFull(concept, status) },
      inShort(status) || predicted,
    );
    const origin = isSearched && (concept.definition?.hidden === false ? "this search · " : "private search · ");
    const name = h("strong.name", {}, named(concept.name));
    refill(this.#summary, name, h("span.quiet", {}, origin, state), meter(status.stands ?? this.#score ?? 0));
    pressButtons(this.buttons, status);
    for (const button of this.buttons) button.setAttribute("aria-label", `${button.title}: ${concept.name}`);
    this.element.hidden = !concept.definition && !isSearched;
  }
}

async function readReasons(concept, picture, view) {
  const found = await call("explain", { concept: concept.ref, image: picture.id, k: REASONS });
  view.showRegion(found.region);
  return { ...found, influences: await describe(found.influences) };
}

function drawReasons({ region, influences, text_weight: textWeight }) {
  const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;
  const figures = influences.map((own) => {
    const caption = h("figcaption", { "data-answer": own.relevant }, own.relevant ? "Yes " : "No ", signed(own.weight));
    return h("figure", { title: own.name }, thumbnail(own).element, caption);
  });
  const remarks = [
    region && "The box is the part that matches best. ",
    textWeight !== 0 && `The name alone counts ${signed(textWeight)}. `,
    figures.length ? "These answers weigh most:" : "There are no answers to go by yet.",
  ];
  return [h("p.quiet", {}, remarks), h("div.influences", {}, figures)];
}
