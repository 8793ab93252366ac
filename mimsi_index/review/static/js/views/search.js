// Search by words, an example, a file or a box. With none of these, the pictures in the order they were added.

import { Detail } from "../detail/detail.js";
import { Grid } from "../grid/grid.js";
import { ranked } from "../grid/sources.js";
import { asUpload, searchByFile, searchedFile } from "../pictures/drop.js";
import { Frame, thumbnail } from "../pictures/frame.js";
import { call } from "../server/api.js";
import { describeIds } from "../state/images.js";
import { index } from "../state/index.js";
import { Concept, Example } from "../state/subjects.js";
import { askForm, field } from "../ui/dialogs.js";
import { fill, h, icon, named } from "../ui/dom.js";
import { regionsButton } from "../ui/preferences.js";
import { navigate, remember } from "../ui/router.js";
import { datalist, emptyState, iconButton, keyHints } from "../ui/widgets.js";
import { filterButton, filterChips, toWhere } from "./filters.js";

/**
 * `search` may have `words` ({id, name}), an example's id in `like` or a `file` ({key, name}), a `box`, `where` and
 * `unjudged`.
 */
export async function searchView(search, signal) {
  const change = (changes) => navigate("search", { ...search, ...changes });
  const example = await exampleOf(search);
  if (example === undefined) return exampleGone(search, change);
  const like = example?.blob ? await asUpload(example.blob) : example?.id;
  const searching = Boolean(search.words || example);
  const input = wordsField(example);
  let concept = null;

  // The search keeps the concept's id, so that it follows a rename: now, after a reload, and after Back.
  function setWords(words) {
    concept = new Concept(words);
    const show = ({ name }) => {
      if (input.value === input.defaultValue) input.value = name;
      input.defaultValue = name;
      remember((search = { ...search, words: concept.toJSON() }));
    };
    index.watch(() => concept.toJSON(), show, signal);
    return concept;
  }

  async function nameSubject() {
    const explanation = "Answers about a file or a box are kept under a name. Searching for that name later uses them.";
    const fields = field("Name", "name");
    const words = await askForm({ title: "What are you looking for?", explanation, fields, action: "Save" });
    return words && setWords(words);
  }

  async function fetchHits(page) {
    // A query gives one frame of each film. The next page must not bring in a second.
    const skipsFilms = searching && page.films?.length && !search.where?.some(({ field }) => field === "$film");
    const otherFilms = skipsFilms && { $not: { $film: page.films } };
    const { k, where } = ranked(page, toWhere(search.where), otherFilms);
    if (!searching) return (await call("ids", { where, limit: k })).map((id) => ({ id }));
    return call("query", { text: concept?.ref, like, box: search.box, unjudged: Boolean(search.unjudged), k, where });
  }

  const subject = search.words ? setWords(search.words) : search.like && !search.box ? new Example(search.like) : null;
  const empty = () => nothingFound(search);
  const grid = new Grid(
    { subject, nameSubject: searching && nameSubject, live: searching, fetch: fetchHits, empty },
    signal,
  );

  const onsubmit = (event) => {
    event.preventDefault();
    change({ words: input.value.trim() ? { name: input.value.trim() } : null });
  };
  signal.addEventListener("shown", () => searching || input.focus({ preventScroll: true }));
  const form = h(
    "form.search",
    { role: "search", onsubmit },
    icon("search"),
    example && exampleChip(example, search.box, change),
    input,
    index.readsFiles && fileButton(),
    h("button.primary", {}, "Search"),
  );
  const setFilters = (where) => change({ where });
  const hide = { "aria-pressed": Boolean(search.unjudged), onclick: () => change({ unjudged: !search.unjudged }) };
  const teach = { onclick: () => navigate("teach", { concept }) };
  const toolbar = h(
    "div.toolbar",
    {},
    filterButton(search.where, setFilters),
    filterChips(search.where, setFilters, signal),
    searching && [regionsButton(), h("button.plain", hide, icon("yes"), "Hide answered")],
    grid.selection.button(),
    concept && h("button.plain", teach, icon("teach"), "Teach this"),
    searching ? keyHints() : invitation(),
  );
  return [form, conceptNames(signal), toolbar, grid.element];
}

/** The list `concepts`, for a text field to suggest from. */
export function conceptNames(signal) {
  const element = h("span", { hidden: true });
  const names = () => index.concepts.map((concept) => concept.name);
  index.watch(names, (found) => fill(element, datalist("concepts", found)), signal);
  return element;
}

/** Null if the search has no example, and undefined if its example is gone. */
async function exampleOf({ like, file }) {
  if (like) return (await describeIds([like]))[0];
  if (!file) return null;
  const blob = await searchedFile(file.key);
  return blob ? { ...file, blob } : undefined;
}

function exampleGone({ file }, change) {
  const why = file
    ? ["The browser no longer has ", named(file.name), ". Drop it here again."]
    : "It was removed from the index.";
  const without = h("button", { onclick: () => change({ like: null, file: null, box: null }) }, "Search without it");
  return emptyState("picture", "The example is gone", h("p", {}, why), without);
}

function wordsField(example) {
  const plain = index.readsText ? "Describe a picture" : "The name of a tag";
  const placeholder = example ? (index.readsText ? "Add words" : "Add a tag") : plain;
  return h("input", { id: "words", "aria-label": "Search words", placeholder, list: "concepts", autocomplete: "off" });
}

function fileButton() {
  const input = h("input", {
    type: "file",
    hidden: true,
    onchange: () => input.files[0] && searchByFile(input.files[0]),
  });
  return h(
    "span",
    {},
    input,
    iconButton("picture", "Search by a picture file", () => input.click()),
  );
}

function exampleChip(picture, box, change) {
  const frame = picture.blob ? new Frame(picture.name) : thumbnail(picture);
  if (picture.blob) frame.show(picture.blob);
  frame.outline(box);
  const open = { type: "button", title: "Open, to mark a part", onclick: () => new Detail(picture) };
  return h(
    "span.chip.example",
    {},
    h("button.plain", open, frame.element, h("span.name", {}, box ? "part of " : "like ", named(picture.name))),
    iconButton("no", "Remove the example", () => change({ like: null, file: null, box: null })),
  );
}

function invitation() {
  const ways = index.readsText ? "Type some words, drop a file, or press " : "This index cannot read words. Press ";
  return h("p.hints", {}, ways, h("kbd", {}, "S"), " on a picture to find similar ones.");
}

function nothingFound({ where, unjudged }) {
  if (where?.length)
    return emptyState("filter", "No picture passes these filters", h("p", {}, "Remove a filter to see more."));
  const remedy = unjudged
    ? "Turn off “Hide answered” to see the ones you said yes to."
    : "Every picture has a no. Undo some in History.";
  return emptyState("yes", "Every picture has an answer", h("p", {}, remedy));
}
