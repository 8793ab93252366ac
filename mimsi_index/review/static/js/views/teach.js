// Teaching one concept: the questions worth answering, the answers so far, and those that may be mistakes.

import { call, index } from "../api.js";
import { h, named } from "../dom.js";
import { Grid } from "../grid.js";
import { outbox } from "../outbox.js";
import { regionsButton } from "../preferences.js";
import { qualityPanel } from "../quality.js";
import { navigate } from "../router.js";
import { datalist, emptyState, keyHints, oneField, sideList, tabs } from "../widgets.js";

const LISTS = { questions: "Questions", mistakes: "Possible mistakes", yes: "Yes", no: "No" };
const EMPTY = {
  questions: ["Nothing left to ask", "Every picture has an answer."],
  mistakes: ["No answer looks like a mistake", "An answer is listed here when the other answers contradict it."],
  yes: ["No yes so far", "Answer some questions first."],
  no: ["No rejections so far", "Rejections teach as much as confirmations do."],
};

export async function teachView({ concept: typed = index.concepts[0]?.name, list = "questions" }, signal) {
  const concept = index.concepts.find(({ name }) => name.toLowerCase() === typed.toLowerCase())?.name ?? typed;
  const choose = (name) => navigate("teach", { concept: name });
  const adding = oneField(index.textSearch ? "Name a concept" : "Find a concept", "Go", choose, { list: "concepts" });
  adding.append(
    datalist(
      "concepts",
      index.concepts.map(({ name }) => name),
    ),
  );
  if (!concept)
    return emptyState("teach", "Teach it a concept", introduction(), index.textSearch && !index.readonly && adding);

  const items = index.concepts.map((own) => ({ name: own.name, count: own.answers, onclick: () => choose(own.name) }));
  if (!items.some((item) => item.name === concept))
    items.unshift({ name: concept, count: 0, onclick: () => choose(concept) });
  const side = sideList("Concepts", items, concept, adding, signal);
  const grid = new Grid(
    {
      subject: { concept },
      live: list === "questions",
      pageSize: list === "questions" ? 20 : 60,
      fetch: (page) => call("teach", { concept, list, ...page }),
      empty: () => emptyState("yes", EMPTY[list][0], h("p", {}, EMPTY[list][1])),
    },
    signal,
  );
  const quality = qualityPanel(concept, (answers) => side.setCount(concept, answers));
  outbox.addEventListener("saved", quality.update, { signal });
  const title = h("h2.question", {}, "Does it show “", named(concept), "”?");
  const lists = tabs("Lists", LISTS, list, (chosen) => navigate("teach", { concept, list: chosen }));
  const toolbar = h("div.toolbar", {}, lists, regionsButton(), keyHints());
  side.element.append(quality.element);
  return h("div.split", {}, side.element, h("div", {}, title, toolbar, grid.element));
}

function introduction() {
  const start = index.textSearch ? "Name what you care about." : "Open a picture under Search and give it a tag.";
  return h(
    "p",
    {},
    `${start} You are then asked about the pictures that teach the most, and see how good the concept has become.`,
  );
}
