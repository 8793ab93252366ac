// The classes of a cluster set, each with its most doubtful members.

import { call, index } from "../api.js";
import { h, named } from "../dom.js";
import { Grid } from "../grid.js";
import { outbox } from "../outbox.js";
import { navigate } from "../router.js";
import { afterPause, command, emptyState, keyHints, select, sideList, tabs } from "../widgets.js";

const LISTS = { doubtful: "Most doubtful", members: "Surest" };

export async function classesView(chosen, signal) {
  const { name: set, names } = chosenSet(chosen.set) ?? {};
  if (!set) return noSets();
  const name = names.includes(chosen.name) ? chosen.name : names[0];
  const list = chosen.list ?? "doubtful";
  const change = (changes) => navigate("classes", { set, name, list, ...changes });

  const items = names.map((own) => ({ name: own, onclick: () => change({ name: own }) }));
  const side = sideList(
    "Classes",
    items,
    name,
    setChoice(set, (other) => change({ set: other })),
    signal,
  );
  const count = () =>
    call("counts", { set }).then(
      (counts) => counts.forEach((pair) => side.setCount(...pair)),
      () => {},
    );
  outbox.addEventListener("saved", afterPause(count), { signal });

  const grid = new Grid(
    {
      subject: { set, name },
      live: true,
      pageSize: list === "doubtful" ? 20 : 60,
      fetch: (page) => call("members", { set, name, list, ...page }),
      empty: () => emptyState("yes", "Nothing to review in this class", h("p", {}, "Every member has an answer.")),
    },
    signal,
  );
  count();
  const title = h("h2.question", {}, "Is it “", named(name), "”?");
  const help = h("p.quiet", {}, "A no moves a picture to its next best class. Open it to choose the class yourself.");
  const toolbar = h(
    "div.toolbar",
    {},
    tabs("Lists", LISTS, list, (other) => change({ list: other })),
    keyHints(),
  );
  return h("div.split", {}, side.element, h("div", {}, title, help, toolbar, grid.element));
}

export const chosenSet = (name) => index.sets.find((set) => set.name === name) ?? index.sets[0];

export const setChoice = (set, onchange) =>
  select(
    "Cluster set",
    index.sets.map(({ name }) => [name, name]),
    set,
    onchange,
  );

export function noSets() {
  return emptyState(
    "classes",
    "No cluster sets yet",
    h(
      "p",
      {},
      "A cluster set sorts every picture into one of a few classes, from a few examples of each. Make one in a terminal, then correct its doubtful members here.",
    ),
    command("mimsi clusters create INDEX land forest=a.jpg river=b.jpg"),
  );
}
