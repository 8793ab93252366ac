// What an unlabelled collection holds: its topics, the versions of one picture, and the pictures unlike any other.

import { Grid } from "../grid/grid.js";
import { pageOf } from "../grid/sources.js";
import { thumbnail } from "../pictures/frame.js";
import { server } from "../server/api.js";
import { describeIds } from "../state/images.js";
import { index } from "../state/index.js";
import { readOutliers, readTopics } from "../state/overview.js";
import { counted, fill, h, icon, named } from "../ui/dom.js";
import { navigate, redraw } from "../ui/router.js";
import { emptyState, filler, tabs } from "../ui/widgets.js";
import { duplicateGroups } from "./duplicates.js";
import { createSet } from "./sets.js";

const LISTS = { topics: "Topics", duplicates: "Duplicates", outliers: "Outliers" };
const COVER = 4;
const SEEDS = 5;

/** `topic` is the first picture of a topic to open. */
export async function exploreView({ list = "topics", topic }, signal) {
  if (topic) {
    const found = (await readTopics()).find(({ ids }) => ids.includes(topic));
    if (found) return oneTopic(found, signal);
  }
  const toolbar = h(
    "div.toolbar",
    {},
    tabs("Lists", LISTS, list, (other) => navigate("explore", { list: other })),
  );
  const content = { topics, duplicates: duplicateGroups, outliers }[list](toolbar, signal);
  return [searchField(), toolbar, content];
}

function searchField() {
  const placeholder = index.readsText ? "Describe a picture" : "The name of a tag";
  const input = h("input", { id: "words", "aria-label": "Search words", placeholder, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    navigate("search", input.value.trim() ? { words: { name: input.value.trim() } } : {});
  };
  return h("form.search", { role: "search", onsubmit }, icon("search"), input, h("button.primary", {}, "Search"));
}

function topics(toolbar, signal) {
  const element = h("section", {}, h("p.loading.grid-end", {}, "Looking for topics…"));
  // The tiles stay put while pictures are being added, until the user asks for new ones.
  const again = toolbar.appendChild(h("button.plain", { onclick: redraw }, "The pictures have changed. Look again"));
  const { images } = index;
  index.watch(
    () => index.images === images,
    (isCurrent) => (again.hidden = isCurrent),
    signal,
  );
  const tools = toolbar.appendChild(h("span.hints"));

  async function read() {
    const found = await readTopics();
    const pictures = new Map(
      (await describeIds(found.flatMap(({ ids }) => ids.slice(0, COVER)))).map((own) => [own.id, own]),
    );
    return found.map(({ name, ids }) => ({
      name,
      count: ids.length,
      seeds: ids.slice(0, SEEDS),
      cover: ids
        .slice(0, COVER)
        .map((id) => pictures.get(id))
        .filter(Boolean),
    }));
  }

  function draw(found) {
    const seeds = Object.fromEntries(found.map((own) => [own.name, own.seeds]));
    const button = h("button.plain", { onclick: () => createSet(seeds) }, icon("classes"), "Make classes of them");
    fill(tools, found.length > 1 && !server.readonly && button);
    return h("ol.grid.topics", { "aria-label": "Topics" }, found.map(topicTile));
  }

  filler(element, read, draw)();
  return element;
}

function topicTile({ name, count, seeds, cover }) {
  const pictures = h(
    "span.cover",
    { "aria-hidden": true },
    cover.map((picture) => thumbnail(picture).element),
  );
  const caption = h(
    "span.caption",
    {},
    h("strong.name", {}, named(name)),
    h("span.quiet", {}, counted(count, "picture")),
  );
  return h("li", {}, h("button.topic", { onclick: () => navigate("explore", { topic: seeds[0] }) }, pictures, caption));
}

function oneTopic({ name, ids }, signal) {
  const hits = ids.map((id) => ({ id }));
  const grid = new Grid(
    { fetch: async (page) => pageOf(hits, page), empty: () => emptyState("picture", "No pictures") },
    signal,
  );
  const search = { onclick: () => navigate("search", { words: { name } }) };
  const toolbar = h(
    "div.toolbar",
    {},
    h("button.plain", { onclick: () => navigate("explore", {}) }, icon("previous"), "All topics"),
    index.readsText && h("button.plain", search, icon("search"), "Search for its name"),
    grid.selection.button(),
    h("p.hints", {}, `${counted(ids.length, "picture")}, the most typical first`),
  );
  return [h("h2.question", {}, named(name)), toolbar, grid.element];
}

function outliers(toolbar, signal) {
  const source = {
    fetch: async (page) => pageOf(await readOutliers(), page),
    empty: () => emptyState("picture", "No picture stands out"),
  };
  const grid = new Grid(source, signal);
  fill(
    toolbar,
    [...toolbar.children],
    grid.selection.button(),
    h("p.hints", {}, "The pictures least like any other come first."),
  );
  return grid.element;
}
