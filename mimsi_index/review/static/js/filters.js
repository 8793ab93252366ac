// Filters: a list of {field, test, value} as chips, the form that adds one, and its translation to `where`.

import { index } from "./api.js";
import { fill, h, icon, named } from "./dom.js";
import { datalist, iconButton, select } from "./widgets.js";

const MAX_SUGGESTIONS = 100;
const TIME = "photo.time";
const LABELS = {
  $folder: "Folder",
  $concept: "Tag",
  [TIME]: "Date taken",
  "photo.camera": "Camera",
  "photo.width": "Width",
  "photo.height": "Height",
};
const OTHER = "$other";
const EQUALITY = { is: "is", not: "is not" };

/** Field names and values among the pictures seen so far, to suggest. */
const seen = new Map();

export function noteFields(cards) {
  for (const [field, value] of cards.flatMap((card) => card.fields)) {
    if (!seen.has(field) && seen.size < MAX_SUGGESTIONS) seen.set(field, new Set());
    if (seen.get(field)?.size < MAX_SUGGESTIONS) seen.get(field).add(value);
  }
}

export const toWhere = (filters = []) => (filters.length ? { $and: filters.map(condition) } : null);

function condition({ field, test, value }) {
  if (test === "not") return { $not: condition({ field, test: "is", value }) };
  if (setOf(field)) return { $cluster: { [setOf(field)]: value } };
  if (field.startsWith("$")) return { [field]: value };
  if (field === TIME) return { [field]: test === "from" ? { $gte: value } : { $lte: `${value}T23:59:59` } };
  // A text field cannot tell the number 2020 from the text "2020".
  const typed = Number.isFinite(Number(value))
    ? Number(value)
    : value === "true" || (value === "false" ? false : value);
  return { [field]: test === "is" ? { $in: [typed, value] } : { [test === "from" ? "$gte" : "$lte"]: typed } };
}

const setOf = (field) => field.match(/^\$cluster:(.+)$/s)?.[1];
const labelOf = (field) => setOf(field) ?? (Object.hasOwn(LABELS, field) ? LABELS[field] : field);

function testsOf(field) {
  if (field === TIME) return { from: "from", until: "until" };
  return field.startsWith("$") && field !== OTHER
    ? EQUALITY
    : { ...EQUALITY, from: "is at least", until: "is at most" };
}

function valuesOf(field) {
  if (field === "$concept") return index.concepts.map((concept) => concept.name);
  return index.sets.find((set) => set.name === setOf(field))?.names ?? seen.get(field) ?? [];
}

export function filterChips(filters = [], onchange) {
  return filters.map((filter) => {
    const text = [named(labelOf(filter.field)), ` ${testsOf(filter.field)[filter.test]} `, named(filter.value)];
    const remove = () => onchange(filters.filter((other) => other !== filter));
    return h(
      "span.chip",
      {},
      h("span.name", { title: filter.value }, text),
      iconButton("no", `Remove the filter on ${labelOf(filter.field)}`, remove),
    );
  });
}

export function filterButton(filters = [], onchange) {
  return h(
    "button.plain",
    { onclick: () => askFilter((filter) => onchange([...filters, filter])) },
    icon("filter"),
    "Filter",
  );
}

function askFilter(add) {
  const fields = [...(index.concepts.length ? ["$concept"] : []), ...index.sets.map((set) => `$cluster:${set.name}`)];
  fields.unshift(...[...seen.keys()].sort());
  const rest = h("div.stack");
  const choose = (field) => {
    const name = h("input", {
      name: "field",
      "aria-label": "Name of the field",
      placeholder: "Name of the field",
      required: true,
    });
    const tests = select("Comparison", Object.entries(testsOf(field)));
    tests.name = "test";
    const kind = field === TIME ? { type: "date" } : { list: "values", placeholder: "Value", autocomplete: "off" };
    const value = h("input", { name: "value", "aria-label": "Value", required: true, pattern: ".*\\S.*", ...kind });
    fill(
      rest,
      field === OTHER ? name : h("input", { type: "hidden", name: "field", value: field }),
      h("div.row", {}, tests, value),
      datalist("values", valuesOf(field)),
    );
  };
  const options = [...fields.map((field) => [field, labelOf(field)]), [OTHER, "Another field…"]];
  const onsubmit = (event) =>
    add(Object.fromEntries([...new FormData(event.target)].map(([key, text]) => [key, text.trim()])));
  const buttons = [
    h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    h("button.primary", {}, "Add filter"),
  ];
  const form = h(
    "form.stack",
    { method: "dialog", onsubmit },
    h("h2", {}, "Filter"),
    select("Field", options, null, choose),
    rest,
    h("div.row.end", {}, buttons),
  );
  const dialog = h("dialog.small", { "aria-label": "Filter", onclose: () => dialog.remove() }, form);
  choose(options[0][0]);
  document.body.append(dialog);
  dialog.showModal();
}
