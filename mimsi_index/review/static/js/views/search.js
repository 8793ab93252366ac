// Search by words, an example, a file or a box. With none of these, the pictures in the order they were added.

import { call, index } from "../api.js";
import { Detail } from "../detail.js";
import { h, icon, named } from "../dom.js";
import { droppedFile, searchByFile } from "../drop.js";
import { filterButton, filterChips, noteFields, toWhere } from "../filters.js";
import { Grid } from "../grid.js";
import { Frame, thumbnail } from "../pictures.js";
import { regionsButton } from "../preferences.js";
import { navigate, remember } from "../router.js";
import { ask, datalist, emptyState, iconButton, keyHints } from "../widgets.js";

/** `search` may have `text`, an example in `like` ({id, name}) or `file` (a key), a `box`, `where` and `unjudged`. */
export async function searchView(search, signal) {
  if (search.file && !droppedFile(search.file)) search = { ...search, file: null, box: null };
  const change = (changes) => navigate("search", { ...search, ...changes });
  const searching = Boolean(search.text || search.like || search.file);
  const words = wordsField(search);

  async function nameSubject() {
    const why = "Answers about a file or a box are kept under a name. Searching for that name later uses them.";
    const text = await ask("What are you looking for?", why, "Name");
    if (text) remember((search = { ...search, text: (words.value = text) }));
    return text && { concept: text };
  }

  const grid = new Grid(
    {
      subject: subjectOf(search),
      nameSubject: searching && nameSubject,
      live: true,
      onload: noteFields,
      empty: () => nothingFound(search),
      fetch(page) {
        const { text, like, box, unjudged, where, file } = search;
        return call(
          "search",
          { text, like: like?.id, box, unjudged, where: toWhere(where), ...page },
          droppedFile(file)?.file,
        );
      },
    },
    signal,
  );

  const onsubmit = (event) => {
    event.preventDefault();
    change({ text: words.value.trim() });
  };
  signal.addEventListener("shown", () => searching || words.focus());
  const form = h("form.search", { role: "search", onsubmit }, icon("search"), exampleChip(search, change), words);
  form.append(...[index.encodes && fileButton(), h("button.primary", {}, "Search")].filter(Boolean));
  const setFilters = (where) => change({ where });
  const hide = { "aria-pressed": Boolean(search.unjudged), onclick: () => change({ unjudged: !search.unjudged }) };
  const toolbar = h(
    "div.toolbar",
    {},
    filterButton(search.where, setFilters),
    filterChips(search.where, setFilters),
    searching && [regionsButton(), h("button.plain", hide, icon("yes"), "Hide answered")],
    search.text &&
      h("button.plain", { onclick: () => navigate("teach", { concept: search.text }) }, icon("teach"), "Teach this"),
    searching ? keyHints() : invitation(),
  );
  return [
    form,
    datalist(
      "concepts",
      index.concepts.map((concept) => concept.name),
    ),
    toolbar,
    grid.element,
  ];
}

function subjectOf({ text, like, box }) {
  if (text) return { concept: text };
  return like && !box ? { like: like.id } : null;
}

function wordsField({ text = "", like, file }) {
  const plain = index.textSearch ? "Describe a picture" : "The name of a tag";
  const placeholder = like || file ? (index.textSearch ? "Add words" : "Add a tag") : plain;
  return h("input", {
    id: "words",
    "aria-label": "Search words",
    value: text,
    placeholder,
    list: "concepts",
    autocomplete: "off",
  });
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

function exampleChip({ like, file, box }, change) {
  if (!like && !file) return null;
  const picture = like ? { ...like, answer: null } : droppedFile(file);
  const frame = like ? thumbnail(like) : new Frame(picture.name);
  if (file) frame.show(picture.file);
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
  const ways = index.textSearch ? "Type some words, drop a file, or press " : "This index cannot read words. Press ";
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
