// Choosing a cluster set, for the views that show one.

import { server } from "../server/api.js";
import { index } from "../state/index.js";
import { fill, h } from "../ui/dom.js";
import { navigate, redraw } from "../ui/router.js";
import { emptyState, select } from "../ui/widgets.js";
import { askNewSet } from "./editing.js";

/** The set with that id, or else the first. The view is drawn afresh when it, or any of its classes, comes or goes. */
export function chosenSet(id, signal) {
  const set = index.set(id) ?? index.sets[0];
  const shape = () => JSON.stringify(index.set(set?.id ?? index.sets[0]?.id)?.classes.map((own) => own.id));
  const drawn = shape();
  index.follow(() => void (shape() !== drawn && redraw()), signal);
  return set;
}

export function setChoice(set, onchange, signal) {
  const element = h("div.stack");
  const options = () => index.sets.map(({ id, name }) => [id, name]);
  index.watch(options, (found) => fill(element, select("Cluster set", found, set, onchange)), signal);
  return element;
}

export async function createSet(seeds) {
  const made = await askNewSet(seeds);
  if (made) navigate("classes", { set: index.sets.find((set) => set.name === made.name)?.id });
}

export function noSets() {
  const purpose =
    "A cluster set sorts every picture into one of a few classes, and you correct the doubtful ones here.";
  const start = index.readsText ? "Name its classes, or select" : "Select";
  const how = `${start} some pictures under Search and put them in a class.`;
  const create = index.readsText && h("button.primary", { onclick: () => createSet() }, "New cluster set");
  return emptyState(
    "classes",
    "No cluster sets yet",
    h("p", {}, purpose),
    !server.readonly && [h("p", {}, how), create],
  );
}
