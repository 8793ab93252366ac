// Filters: a list of {field, test, value} as chips, the form that adds one, and its translation to `where`.
//
// A tag's filter holds its id. A class's holds its id too, and has the field "$cluster:" and its set's id.
// A folder's or a film's has a name for its value, and the full `paths`.

import { call } from "../server/api.js";
import { pathParts } from "../state/images.js";
import { canonical, index } from "../state/index.js";
import { askForm } from "../ui/dialogs.js";
import { fill, h, icon, named } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { datalist, iconButton, select } from "../ui/widgets.js";

const VALUES_READ = 2000;
const MAX_SUGGESTIONS = 300;
const TIME = "photo.time";
const LABELS = {
  $folder: "Folder",
  $film: "Film",
  $concept: "Tag",
  [TIME]: "Date taken",
  "photo.camera": "Camera",
  "photo.width": "Width",
  "photo.height": "Height",
};
const OTHER = "$other";
const CLUSTER = "$cluster:";
const EQUALITY = { is: "is", not: "is not" };

export const toWhere = (filters = []) => (filters.length ? { $and: filters.map(condition) } : null);

function condition({ field, test, value, paths }) {
  if (test === "not") return { $not: condition({ field, test: "is", value, paths }) };
  if (setOf(field)) return { $cluster: { [setOf(field)]: value || null } };
  if (field.startsWith("$")) return { [field]: paths ?? value };
  if (test === "is") return { [field]: { $in: [typed(value), value] } };
  return { [field]: { [test === "from" ? "$gte" : "$lte"]: typed(value) } };
}

/** A text field cannot tell the number 2020 from the text "2020". But no number is written "01234" or "1e3". */
function typed(text) {
  if (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return JSON.rawJSON?.(text) ?? Number(text);
  return text === "true" || (text === "false" ? false : text);
}

const setOf = (field) => field.startsWith(CLUSTER) && field.slice(CLUSTER.length);

function labelOf(field) {
  if (setOf(field)) return index.set(setOf(field))?.name ?? "A deleted cluster set";
  return Object.hasOwn(LABELS, field) ? LABELS[field] : field;
}

function testsOf(field) {
  if (field === TIME) return { from: "from", until: "until" };
  return field.startsWith("$") && field !== OTHER
    ? EQUALITY
    : { ...EQUALITY, from: "is at least", until: "is at most" };
}

/** The [id, name] pairs of a field whose values are tags or classes. */
function choicesOf(field) {
  const pairs = (definitions = []) => definitions.map(({ id, name }) => [id, name]);
  if (field === "$concept") return pairs(index.concepts);
  return setOf(field) ? [...pairs(index.set(setOf(field))?.classes), ["", "no class"]] : null;
}

function valueOf({ field, value }) {
  if (field === "$concept") return index.concept(value)?.name ?? "a deleted tag";
  return setOf(field) ? (new Map(choicesOf(field)).get(value) ?? "a removed class") : value;
}

export function filterChips(filters = [], onchange, signal) {
  const chip = ([label, test, value], position) =>
    h(
      "span.chip",
      {},
      h("span.name", { title: filters[position].paths?.join("\n") ?? value }, named(label), ` ${test} `, named(value)),
      iconButton("no", `Remove the filter on ${label}`, () => onchange(filters.toSpliced(position, 1))),
    );
  const element = h("span.chips");
  const texts = () => filters.map((own) => [labelOf(own.field), testsOf(own.field)[own.test], valueOf(own)]);
  index.watch(texts, (found) => fill(element, found.map(chip)), signal);
  return element;
}

export function filterButton(filters = [], onchange) {
  const add = (filter) => onchange([...filters, filter]);
  const onclick = () => askFilter(add).catch((error) => toast(error.message));
  return h("button.plain", { onclick }, icon("filter"), "Filter");
}

async function askFilter(add) {
  const known = new Map(Object.entries(await call("fields", { k: VALUES_READ })));
  const folders = withParents(known.get("$folder") ?? []);
  known.set("$folder", [...folders.values()]);
  const fields = [
    ...[...known.keys()].filter((field) => known.get(field).length),
    ...(index.concepts.length ? ["$concept"] : []),
    ...index.sets.map((set) => CLUSTER + set.id),
  ];
  const options = [...fields.map((field) => [field, labelOf(field)]), [OTHER, "Another field…"]];
  const rest = h("div.stack");
  const choose = (field) => fill(rest, controlsOf(field, known.get(field) ?? []));
  choose(options[0][0]);

  function submit(filter) {
    if (filter.field === "$folder") filter.paths = foldersNamed(filter.value, [...folders.keys()]);
    return filter.paths?.length === 0 && `No folder of this index is called “${filter.value}”.`;
  }

  const controls = [select("Field", options, null, choose), rest];
  const filter = await askForm({ title: "Filter", fields: controls, action: "Add filter", submit });
  if (filter) add(filter);
}

function controlsOf(field, values) {
  const required = { required: true, pattern: ".*\\S.*", autocomplete: "off" };
  const name =
    field === OTHER
      ? h("input", { name: "field", "aria-label": "Name of the field", placeholder: "Name of the field", ...required })
      : h("input", { name: "field", type: "hidden", value: field });
  const tests = select("Comparison", Object.entries(testsOf(field)));
  const kind = field === TIME ? { type: "date" } : { list: "values", placeholder: "Value" };
  const choices = choicesOf(field);
  const value = choices ? select("Value", choices) : h("input", { "aria-label": "Value", ...required, ...kind });
  [tests.name, value.name] = ["test", "value"];
  return [name, h("div.row", {}, tests, value), datalist("values", values.slice(0, MAX_SUGGESTIONS).map(String))];
}

/** Maps each folder, and each one above it up to the one that holds them all, to its name from there on. */
function withParents(paths) {
  const parts = paths.map(pathParts);
  const differs = (part, depth) => parts.some((other) => other[depth] !== part);
  const shared = parts.length ? [...parts[0], null].findIndex(differs) : 0;
  const found = new Map();
  for (let path of paths.toSorted())
    while (pathParts(path).length >= Math.max(shared, 1) && !found.has(path)) {
      found.set(
        path,
        pathParts(path)
          .slice(Math.max(shared - 1, 0))
          .join("/"),
      );
      path = path.replace(/[\\/][^\\/]*$/, "");
    }
  return found;
}

/** A full path names itself. Anything else names every folder whose path ends with it. */
function foldersNamed(text, folders) {
  if (/^([\\/]|~|[a-z]:)/i.test(text)) return [text];
  const ending = (path) => canonical(`/${pathParts(path).join("/")}`);
  return folders.filter((path) => ending(path).endsWith(ending(text)));
}
