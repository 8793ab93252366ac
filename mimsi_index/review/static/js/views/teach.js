// Teaching one concept: the questions worth answering, the answers so far, and those that may be mistakes.

import { Grid } from "../grid/grid.js";
import { answered, pageOf, ranked } from "../grid/sources.js";
import { call, server } from "../server/api.js";
import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { Concept } from "../state/subjects.js";
import { menu } from "../ui/dialogs.js";
import { fill, h, named } from "../ui/dom.js";
import { regionsButton } from "../ui/preferences.js";
import { navigate, redraw, remember } from "../ui/router.js";
import { banner, emptyState, fillSideList, keyHints, oneField, sidePanel, tabs } from "../ui/widgets.js";
import { auditSource, conceptEstimate } from "./audit.js";
import { createTag, deleteConcept, mergeConcept, renameConcept, setPrivate } from "./editing.js";
import { qualityPanel } from "./quality.js";
import { conceptNames } from "./search.js";

const LISTS = {
  questions: {
    label: "Questions",
    live: true,
    pageSize: 20,
    fetch: (concept, page) => call("suggest", { concept, ...ranked(page) }),
    empty: ["Nothing left to ask", "Every picture has an answer."],
  },
  audit: { label: "Audit" },
  mistakes: {
    label: "Possible mistakes",
    fetch: fetchMistakes,
    empty: ["No answer looks like a mistake", "An answer is listed here when the other answers contradict it."],
  },
  yes: {
    label: "Yes",
    fetch: async (concept, page) => pageOf(answered(await call("judgments", { concept }), true), page),
    empty: ["No yes so far", "Answer some questions first."],
  },
  no: {
    label: "No",
    fetch: async (concept, page) => pageOf(answered(await call("judgments", { concept }), false), page),
    empty: ["No rejections so far", "Rejections teach as much as confirmations do."],
  },
};

export async function teachView({ concept: chosen = index.concepts[0], list = "questions", skipped }, signal) {
  const adding = oneField(index.readsText ? "Name a concept" : "Find a concept", "Go", openNamed, { list: "concepts" });
  adding.append(conceptNames(signal));
  if (!chosen) {
    index.follow(() => void (index.concepts.length && redraw()), signal);
    return emptyState("teach", "Teach it a concept", introduction(), index.readsText && !server.readonly && adding);
  }

  const concept = new Concept(chosen);
  const names = h("ul");
  const side = sidePanel("Concepts", signal, adding, names);
  index.watch(
    () => sideItems(concept, chosen),
    (items) => fillSideList(names, items),
    signal,
  );

  // Answering on would make a new concept of the old name.
  const isGone = () => Boolean(chosen.id) && !concept.definition;
  const wasGone = isGone();
  index.follow(() => void (isGone() !== wasGone && redraw()), signal);
  if (wasGone) {
    const why = h("p", {}, "It was deleted, or its creation was undone. History can bring it back.");
    return h("div.split", {}, side, emptyState("teach", ["“", named(concept.name), "” no longer exists"], why));
  }

  const grid = new Grid({ subject: concept, ...sourceOf(list, concept, skipped) }, signal);
  const labels = Object.fromEntries(Object.entries(LISTS).map(([own, { label }]) => [own, label]));
  const lists = tabs("Lists", labels, list, (other) => navigate("teach", { concept, list: other }));
  const toolbar = h("div.toolbar", {}, lists, regionsButton(), grid.selection.button(), keyHints());

  const showSkipped = () => navigate("teach", { concept, list, skipped: true });
  side.append(list === "audit" ? conceptEstimate(concept, showSkipped, signal) : qualityPanel(concept, signal));
  index.watch(
    () => concept.toJSON(),
    () => remember({ concept, list, skipped }),
    signal,
  );
  return h("div.split", {}, side, h("div", {}, heading(concept, signal), toolbar, grid.element));
}

function sourceOf(list, concept, skipped) {
  if (list === "audit") return auditSource("", () => concept.scope, skipped);
  const {
    live,
    pageSize,
    fetch: fetchList,
    empty: [title, explanation],
  } = LISTS[list];
  return {
    live,
    pageSize,
    fetch: (page) => fetchList(concept.ref, page),
    empty: () => emptyState("yes", title, h("p", {}, explanation)),
  };
}

/** A name that is new here becomes a tag. One that was only searched for stays private until the user says so. */
async function openNamed(name) {
  if (!index.conceptNamed(name) && index.readsText && !server.readonly) await outbox.outcome(createTag(name));
  navigate("teach", { concept: new Concept({ name }) });
}

function sideItems(concept, chosen) {
  const unstored =
    concept.definition || chosen.id ? [] : [{ name: concept.name, hidden: true, relevant: 0, irrelevant: 0 }];
  return [...unstored, ...index.concepts].map(({ id, name, hidden, relevant, irrelevant }) => ({
    name,
    note: hidden && "private",
    count: relevant + irrelevant,
    current: id === concept.definition?.id,
    onclick: () => navigate("teach", { concept: { id, name } }),
  }));
}

function heading(concept, signal) {
  const element = h("div.stack");
  const draw = ({ id, isPrivate }) => {
    const edits = menu("edit", "Edit", [
      ["Rename…", () => renameConcept(concept)],
      index.concepts.length > 1 && ["Merge into another…", () => mergeConcept(concept)],
      !isPrivate && ["Make it private", () => setPrivate(concept, true)],
      ["Delete…", () => deleteConcept(concept)],
    ]);
    const title = h("h2.question.grow", {}, "Does it show “", named(concept.name), "”?");
    const publish = !server.readonly && h("button", { onclick: () => setPrivate(concept, false) }, "Make it a tag");
    const warning = "This is private. It improves searches for these words, but it tags no picture.";
    fill(
      element,
      h("div.row", {}, title, id && !server.readonly && edits),
      isPrivate && banner("lock", warning, publish),
    );
  };
  index.watch(
    () => ({ ...concept.toJSON(), isPrivate: concept.definition?.hidden ?? true, others: index.concepts.length }),
    draw,
    signal,
  );
  return element;
}

async function fetchMistakes(concept, page) {
  if (!index.concept(concept)) return [];
  const hits = await call("mistakes", { concept, k: server.limits.k });
  return pageOf(hits, page).map((hit) => ({ ...hit, doubted: true }));
}

function introduction() {
  const start = index.readsText ? "Name what you care about." : "Open a picture under Search and give it a tag.";
  const sequel = "You are then asked about the pictures that teach the most, and see how good the concept has become.";
  return h("p", {}, `${start} ${sequel}`);
}
