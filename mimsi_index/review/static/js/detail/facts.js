// The panel beside a large picture: its tags, its classes and its metadata.

import { call } from "../server/api.js";
import { index } from "../state/index.js";
import { serial } from "../tasks.js";
import { fill, h, named } from "../ui/dom.js";
import { failedState } from "../ui/widgets.js";
import { ClassChoice } from "./class-choice.js";
import { TagList } from "./tag-list.js";

const MAX_TAGS = 20;

/**
 * `view` is what the panel may know of the large view: its `subject`, the `box()` drawn on it, `showRegion(box)`,
 * and `askAbout(class)`.
 */
export function factsPanel(picture, view, signal) {
  const tags = new TagList(picture, view, signal);
  const [problem, classes] = [h("div"), h("div")];
  const choices = new Map();

  const reload = serial(async () => {
    try {
      const found = await call("annotate", { image: picture.id, k: MAX_TAGS });
      for (const { id } of index.sets)
        if (!choices.has(id)) choices.set(id, new ClassChoice(id, picture, view, signal));
      const shown = index.sets.map(({ id }) => choices.get(id));
      await Promise.all([tags, ...shown].map((part) => part.update(found)));
      if (shown.length !== classes.children.length || shown.some(({ element }) => !element.parentNode))
        fill(
          classes,
          shown.map(({ element }) => element),
        );
      fill(problem);
    } catch (error) {
      fill(problem, failedState(error, reload));
    }
  });
  index.follow(() => void reload(), signal);
  reload();
  return h("aside.facts", {}, problem, tags.element, classes, details(picture));
}

function details({ id, paths, window, metadata }) {
  const rows = [
    ...paths.map((path) => ["File", path]),
    ...(window ? [["Window", window.join(", ")]] : []),
    ["Id", id],
    ...Object.entries(metadata).map(([name, value]) => [
      name,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  ];
  const items = rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, named(value))]);
  return [h("h3", {}, "Details"), h("dl.details", {}, items)];
}
