// Questions drawn at random, and the estimate that their answers narrow.

import { pageOf } from "../grid/sources.js";
import { call, server } from "../server/api.js";
import { index } from "../state/index.js";
import { counted, h, named, percent } from "../ui/dom.js";
import { redraw } from "../ui/router.js";
import { banner, emptyState, filler } from "../ui/widgets.js";

const ROUND = 50;

const whole = (number) => Math.round(number).toLocaleString("en");

/**
 * Part of a grid's source: one round of an audit or, if `skipped`, the questions that were passed over.
 * `prefix` is "" for a concept and "clusters/" for a cluster set, and `scope()` gives the fields that name it.
 */
export function auditSource(prefix, scope, skipped) {
  // Scores are left out, since they would sway the answers.
  async function fetchRound(page) {
    if (skipped)
      return pageOf(
        (await call(`${prefix}estimate`, scope())).skipped.map((id) => ({ id })),
        page,
      );
    if (server.readonly || page.only || page.skip.length) return [];
    return (await call(`${prefix}audit`, { ...scope(), k: ROUND })).map(({ id, path }) => ({ id, path }));
  }
  const title = server.readonly ? "An audit needs an index that takes answers" : "Nothing left to ask";
  return {
    fetch: fetchRound,
    empty: () => emptyState("yes", title),
    end: () => !skipped && h("button", { onclick: redraw }, `Draw ${ROUND} more`),
  };
}

export function conceptEstimate(concept, showSkipped, signal) {
  const bar = intervalBars();
  const draw = (found) => [
    h(
      "div.figures",
      {},
      figure("Pictures that show it", found.count, whole, bar("count", found.count)),
      figure("Precision of its tags", found.precision, percent, bar("precision", found.precision, 1)),
      figure("Recall", found.recall, percent, bar("recall", found.recall, 1)),
    ),
    remarks(found, showSkipped),
  ];
  return panel(() => call("estimate", concept.scope), draw, signal);
}

export function setEstimate(set, showSkipped, signal) {
  const bar = intervalBars();
  const draw = (found) => [
    h(
      "div.figures",
      {},
      figure("Accuracy", found.accuracy, percent, bar(null, found.accuracy, 1)),
      Object.entries(found.counts).map(([name, count]) => figure(named(name), count, whole, bar(name, count))),
    ),
    remarks(found, showSkipped),
  ];
  return panel(() => call("clusters/estimate", { cluster_set: set }), draw, signal);
}

function panel(read, draw, signal) {
  const element = h("section.estimate", { "aria-label": "Estimate" }, h("p.loading", {}, "Estimating…"));
  const reload = filler(element, read, draw);
  index.followAfterPause(reload, signal);
  reload();
  return element;
}

function figure(label, { value, low, high }, format, bar) {
  const range = low === null ? "no interval yet" : `${format(low)} to ${format(high)}`;
  const numbers = h(
    "span",
    {},
    h("strong", {}, value === null ? "–" : format(value)),
    " ",
    h("span.quiet.range", {}, range),
  );
  return h("div.figure", {}, h("span.quiet.name", {}, label), numbers, bar);
}

/** Draws intervals. Each keeps its scale and shows its widest extent so far, so that it can be seen to narrow. */
function intervalBars() {
  const widest = new Map();
  return (name, { value, low, high }, end) => {
    if (low === null) return h("span.interval");
    const [from, to] = widest.get(name) ?? [low, high];
    widest.set(name, [Math.min(from, low), Math.max(to, high)]);
    const scale = end ?? (1.15 * widest.get(name)[1] || 1);
    const span = (kind, left, right) => {
      const element = h(`span.${kind}`);
      element.style.inset = `0 ${100 - (100 * right) / scale}% 0 ${(100 * left) / scale}%`;
      return element;
    };
    const parts = [
      span("earlier", ...widest.get(name)),
      span("now", low, high),
      value !== null && span("value", value, value),
    ];
    return h("span.interval", { "aria-hidden": true }, parts);
  };
}

function remarks({ answers, images, skipped, confidence }, showSkipped) {
  if (skipped.length) {
    const text = `${counted(skipped.length, "question")} passed over. Each one widens the intervals.`;
    return banner("alert", text, h("button", { onclick: showSkipped }, "Answer them"));
  }
  const extent = `${counted(images, "picture")}, from ${counted(answers, "answer")}`;
  const basis = `${percent(confidence)} intervals for ${extent}.`;
  return h(
    "p.quiet",
    {},
    answers ? basis : "These pictures are drawn at random. Answer them in order, and the intervals narrow.",
  );
}
