// The panel beside a large picture: its tags with their reasons, its classes and its metadata.

import { call, index } from "./api.js";
import { fill, h, named, percent } from "./dom.js";
import { outbox } from "./outbox.js";
import { thumbnail } from "./pictures.js";
import { datalist, iconButton, load, meter, oneField, select } from "./widgets.js";

/** `subject` is what was searched for, whose score is explained too. `outline` draws a box on the picture. */
export function factsPanel(picture, subject, outline, signal) {
  const [tags, rest] = [h("div"), h("div")];
  const reload = () =>
    load(tags, async () => {
      await outbox.settled();
      const facts = await call("image", { id: picture.id, concept: subject?.concept });
      fill(
        rest,
        facts.classes.map((own) => classRow(picture, own)),
        details(facts),
      );
      const rows = facts.tags.map((tag) => tagRow(picture, tag, outline));
      return rows.length
        ? rows
        : h("p.quiet", {}, index.readonly ? "No tags." : "No tags yet. Add one, and it spreads to similar pictures.");
    });
  outbox.addEventListener("saved", ({ detail }) => detail.id === picture.id && reload(), { signal });
  reload();
  const add = (concept) => outbox.answer({ concept, tag: true }, { ...picture, answer: null }, true);
  const names = index.concepts.filter((concept) => !concept.hidden).map((concept) => concept.name);
  const adding = !index.readonly && [oneField("Add a tag", "Add", add, { list: "tags" }), datalist("tags", names)];
  return h("aside.facts", {}, h("h3", {}, "Tags"), tags, adding, rest);
}

function tagRow(picture, { concept, score, source, searched }, outline) {
  const answered = source === "user" ? score === 1 : null;
  const button = (answer, symbol, word) => {
    const say = () => outbox.answer({ concept }, { ...picture, answer: answered }, answer);
    return iconButton(symbol, `${word}: ${concept}`, say, {
      "data-answer": answer,
      "aria-pressed": answered === answer,
    });
  };
  const state = answered === null ? `predicted, ${percent(score)}` : `answered ${answered ? "yes" : "no"}`;
  const reasons = h("div.reasons");
  const explain = () =>
    load(reasons, async () => reasonsFor(await call("explain", { id: picture.id, concept }), outline));
  const summary = h(
    "summary",
    {},
    h("strong.name", {}, named(concept)),
    h("span.quiet", {}, searched && "this search · ", state),
    meter(score),
  );
  return h(
    "div.tag",
    {},
    h("details", { name: "tag", ontoggle: (event) => event.target.open && explain() }, summary, reasons),
    !index.readonly && h("div.row", {}, button(true, "yes", "Yes"), button(false, "no", "No")),
  );
}

function reasonsFor({ region, influences, textWeight }, outline) {
  outline(region);
  const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;
  const figures = influences.map((card) => {
    const caption = h("figcaption", { "data-answer": card.answer }, card.answer ? "Yes " : "No ", signed(card.weight));
    return h("figure", { title: card.name }, thumbnail(card).element, caption);
  });
  const remarks = [
    region && "The box is the part that matches best. ",
    textWeight !== 0 && `The name alone counts ${signed(textWeight)}. `,
    figures.length ? "These answers weigh most:" : "There are no answers to go by yet.",
  ];
  return [h("p.quiet", {}, remarks), h("div.influences", {}, figures)];
}

function classRow(picture, { set, names, concept: name = null, score, source }) {
  const choice = select(
    `Class in ${set}`,
    names.map((own) => [own, own]),
    name,
  );
  const confirm = () => outbox.answer({ set, name: choice.value }, { ...picture, answer: null }, true);
  choice.disabled = index.readonly;
  const state =
    name === null
      ? "Every class has rejected it."
      : [named(name), source === "user" ? ", answered" : `, predicted, ${percent(score)}`];
  const button = !index.readonly && h("button", { onclick: confirm }, "Confirm");
  return [h("h3", {}, "Class in ", named(set)), h("p.quiet", {}, state), h("div.row.choice", {}, choice, button)];
}

function details({ id, paths, window, metadata }) {
  const rows = [
    ...paths.map((path) => ["File", path]),
    ...(window ? [["Window", window.join(", ")]] : []),
    ["Id", id],
    ...metadata,
  ];
  return [
    h("h3", {}, "Details"),
    h(
      "dl.details",
      {},
      rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, named(value))]),
    ),
  ];
}
