// How good a concept is, by cross-validation on its answers, and what to do next.

import { call, index } from "./api.js";
import { fill, h, percent } from "./dom.js";
import { toast } from "./notices.js";
import { thumbnail } from "./pictures.js";
import { afterPause, meter } from "./widgets.js";

export function qualityPanel(concept, oncount) {
  const element = h("section.quality", { "aria-label": "Estimated quality" });

  async function reload() {
    try {
      const quality = await call("quality", { concept });
      oncount(quality.relevant + quality.irrelevant);
      fill(
        element,
        figures(quality),
        h("p.quiet", {}, advice(quality)),
        tagSwitch(concept, quality),
        typicalRegion(quality),
      );
    } catch (error) {
      fill(element, h("p.quiet", {}, error.message));
    }
  }

  reload();
  return { element, update: afterPause(reload) };
}

function figures({ precision, recall }) {
  const figure = (label, meaning, fraction) =>
    h(
      "div.figure",
      { title: meaning },
      h("span.quiet", {}, label),
      h("strong", {}, fraction === null ? "–" : percent(fraction)),
      meter(fraction ?? 0),
    );
  return [
    h("h3", {}, "Estimated quality"),
    figure("Precision", "Of the pictures that it would tag, the share that you said yes to", precision),
    figure("Recall", "Of the pictures that you said yes to, the share that it would tag", recall),
  ];
}

function typicalRegion({ prototype }) {
  if (!prototype) return null;
  const frame = thumbnail(prototype);
  frame.outline(prototype.region);
  return h("figure", {}, frame.element, h("figcaption.quiet", {}, "Its most typical region"));
}

function advice({ relevant, irrelevant, precision }) {
  if (precision !== null)
    return `Cross-validated on your ${relevant} yes and ${irrelevant} no. Hard questions pull it down.`;
  if (relevant && irrelevant) return "A few more of both answers, and the quality can be estimated.";
  return relevant || irrelevant
    ? `The estimate needs some ${relevant ? "no" : "yes"} answers too.`
    : "Answer a few questions to see an estimate.";
}

function tagSwitch(concept, { hidden }) {
  const onchange = ({ target }) =>
    call("define", { concept, hidden: !target.checked }).catch((error) => {
      target.checked = !target.checked;
      toast("Not saved. ", error.message);
    });
  const box = h("input", { type: "checkbox", checked: !hidden, disabled: index.readonly, onchange });
  return h("label.row", { title: "A search stays private until it is made a tag" }, box, "Tag pictures with it");
}
