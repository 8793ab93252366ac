// How good a concept is, by cross-validation on its answers, and what to do next.

import { thumbnail } from "../pictures/frame.js";
import { call } from "../server/api.js";
import { describe } from "../state/images.js";
import { index } from "../state/index.js";
import { h, percent } from "../ui/dom.js";
import { filler, meter } from "../ui/widgets.js";

const NO_ANSWERS = { relevant: 0, irrelevant: 0, precision: null, judged_precision: null, judged_recall: null };

export function qualityPanel(concept, signal) {
  const element = h("section.quality", { "aria-label": "Estimated quality" }, h("p.loading", {}, "Estimating…"));
  const draw = (quality) => [figures(quality), h("p.quiet", {}, advice(quality)), typicalRegion(quality)];
  const reload = filler(element, () => readQuality(concept), draw);
  index.followAfterPause(reload, signal);
  reload();
  return element;
}

async function readQuality({ definition, scope }) {
  if (!definition) return NO_ANSWERS;
  const [evaluation] = await call("evaluate", scope);
  const found = await call("prototype", scope).catch(() => null); // no yes so far, or no regions
  const [prototype] = found ? await describe([{ id: found.id, region: found.box }]) : [];
  return { ...evaluation, prototype };
}

function figures(quality) {
  const isOfCollection = quality.precision !== null;
  const [precision, recall] = isOfCollection
    ? [quality.precision, quality.recall]
    : [quality.judged_precision, quality.judged_recall];
  const figure = (label, meaning, fraction) =>
    h(
      "div.figure",
      { title: meaning },
      h("span.quiet", {}, label),
      h("strong", {}, fraction === null ? "–" : percent(fraction)),
      meter(fraction ?? 0),
    );
  return [
    h("h3", {}, isOfCollection ? "On the collection" : "On the answers"),
    figure("Precision", "Of the pictures that it would tag, the share that show it", precision),
    figure("Recall", "Of the pictures that show it, the share that it would tag", recall),
  ];
}

function typicalRegion({ prototype }) {
  if (!prototype) return null;
  const frame = thumbnail(prototype);
  frame.outline(prototype.region);
  return h("figure", {}, frame.element, h("figcaption.quiet", {}, "Its most typical region"));
}

function advice({ relevant, irrelevant, precision, basis, judged_precision: judged }) {
  if (precision !== null)
    return basis === "audit" ? "Estimated from the audit." : "The answers look like a random sample.";
  if (judged !== null)
    return `Cross-validated on ${relevant} yes and ${irrelevant} no. An audit measures the whole collection.`;
  if (relevant && irrelevant) return "A few more of both answers, and the quality can be estimated.";
  return relevant || irrelevant
    ? `The estimate needs some ${relevant ? "no" : "yes"} answers too.`
    : "Answer a few questions to see an estimate.";
}
