// The forms that create and change tags, cluster sets and classes. Each resolves to a true value if it was submitted.

import { act } from "../state/actions.js";
import { canonical, index } from "../state/index.js";
import { Concept } from "../state/subjects.js";
import { askForm, field, labelled, refusalOf } from "../ui/dialogs.js";
import { counted, fill, h } from "../ui/dom.js";
import { datalist, select } from "../ui/widgets.js";

const UNDOABLE = "You can undo this, here or in History.";

const idsOf = (pictures) => pictures.map((picture) => picture.id);
const namesOf = (definitions) => definitions.map((own) => own.name);
const which = (pictures) => (pictures.length === 1 ? pictures[0].name : counted(pictures.length, "picture"));
const named = (definitions, name) => definitions.find((own) => canonical(own.name) === canonical(name));

/** `write` takes the form's values, and returns the arguments of `act`. */
const editForm = (form, write) => askForm({ ...form, submit: (values) => refusalOf(act(...write(values))) });

function tagging(name, pictures) {
  const { ref } = new Concept({ name });
  const labels = Object.fromEntries(pictures.map(({ id }) => [id, [ref]]));
  return [
    "label",
    { labels },
    `the tag “${name}” for ${which(pictures)}`,
    { subject: ref, ids: idsOf(pictures), said: true },
  ];
}

export const addTag = (name, pictures) => act(...tagging(name, pictures));

export function askTag(pictures) {
  const tags = index.concepts.filter((concept) => !concept.hidden);
  const fields = [field("Tag", "name", { list: "known-tags" }), datalist("known-tags", namesOf(tags))];
  const explanation = "A new name makes a new tag, which spreads to similar pictures.";
  return editForm({ title: `Tag ${which(pictures)}`, explanation, fields, action: "Tag" }, ({ name }) =>
    tagging(name, pictures),
  );
}

/** The pictures become examples of a class. The class, and its set, are made if they are new. */
export function askClass(pictures) {
  const classes = h("span", { hidden: true });
  const suggest = (name = "") =>
    fill(classes, datalist("known-classes", namesOf(named(index.sets, name)?.classes ?? [])));
  const value = index.sets.at(-1)?.name;
  suggest(value);
  const fields = [
    field("Cluster set", "set", { value, list: "known-sets", oninput: (event) => suggest(event.target.value) }),
    field("Class", "name", { list: "known-classes", autofocus: Boolean(value) }),
    datalist("known-sets", namesOf(index.sets)),
    classes,
  ];
  const explanation = "A new name makes a new class or a new cluster set, with these pictures as its examples.";
  return editForm({ title: `Put ${which(pictures)} in a class`, explanation, fields, action: "Save" }, (values) => {
    const [ids, set] = [idsOf(pictures), named(index.sets, values.set)];
    const known = set && named(set.classes, values.name);
    const title = `the class “${values.name}” for ${which(pictures)}`;
    if (known) return ["clusters/feedback", { cluster_set: set.id, name: known.id, relevant: ids }, title];
    if (set) return ["clusters/add_class", { cluster_set: set.id, name: values.name, seeds: ids }, title];
    return ["create_clusters", { name: values.set, seeds: { [values.name]: ids } }, title];
  });
}

export const createTag = (name) => act("define", { name, hidden: false }, `the new tag “${name}”`);

export function setPrivate(concept, hidden) {
  return act("define", { name: concept.ref, hidden }, `making “${concept.name}” ${hidden ? "private" : "a tag"}`);
}

function askNewName(title, oldName, route, fields) {
  const form = { title, fields: field("New name", "name", { value: oldName }), action: "Rename" };
  return editForm(form, ({ name }) => [route, { ...fields, new_name: name }, `renaming “${oldName}”`]);
}

function askRemoval(verb, name, consequence, route, fields) {
  const form = { title: `${verb} “${name}”?`, explanation: `${consequence} ${UNDOABLE}`, action: verb };
  return editForm(form, () => [route, fields, `the removal of “${name}”`]);
}

export const renameConcept = ({ name, ref }) => askNewName("Rename the concept", name, "rename", { name: ref });

export const deleteConcept = ({ name, ref }) =>
  askRemoval("Delete", name, "Its answers no longer count.", "delete", { name: ref });

export function mergeConcept({ name, ref }) {
  const others = select(
    "Into",
    index.concepts.filter(({ id }) => id !== ref).map((own) => [own.id, own.name]),
  );
  others.name = "into";
  const explanation = `Its answers move to the other concept. ${UNDOABLE}`;
  const form = { title: `Merge “${name}”`, explanation, fields: labelled("Into", others), action: "Merge" };
  return editForm(form, ({ into }) => ["merge", { name: ref, into }, `merging “${name}”`]);
}

/** `seeds` maps the names of the classes to their examples. Without it, the user names the classes. */
export function askNewSet(seeds = null) {
  const lines = h("textarea", { name: "classes", required: true, rows: 5 });
  const fields = [field("Name", "name"), !seeds && labelled("Classes, one a line", lines)];
  const explanation = seeds
    ? "Each topic becomes a class, with its most typical pictures as examples."
    : "The names alone sort the pictures at first. Your answers then correct them.";
  return editForm({ title: "New cluster set", explanation, fields, action: "Create" }, ({ name, classes }) => [
    "create_clusters",
    { name, seeds: seeds ?? classes.split("\n").filter((line) => line.trim()) },
    `the new cluster set “${name}”`,
  ]);
}

export const renameSet = ({ id, name }) =>
  askNewName("Rename the cluster set", name, "clusters/rename", { cluster_set: id });

export const deleteSet = ({ id, name }) =>
  askRemoval("Delete", name, "Its classes and answers go with it.", "delete_clusters", { name: id });

export function askNewClass(set) {
  const explanation = "It goes by its name until you confirm some of its pictures.";
  const form = { title: "Add a class", explanation, fields: field("Name", "name"), action: "Add" };
  return editForm(form, ({ name }) => ["clusters/add_class", { cluster_set: set.id, name }, `the new class “${name}”`]);
}

export const renameClass = ({ scope, id, name }) =>
  askNewName("Rename the class", name, "clusters/rename_class", { ...scope, name: id });

export function removeClass({ scope, id, name }) {
  return askRemoval("Remove", name, "Its pictures go to the other classes.", "clusters/remove_class", {
    ...scope,
    name: id,
  });
}

export function recolorClass({ scope, id, name, definition }) {
  const form = {
    title: `The colour of “${name}”`,
    fields: field("Colour", "color", { type: "color", value: definition.color }),
    action: "Save",
  };
  return editForm(form, ({ color }) => [
    "clusters/set_colors",
    { ...scope, colors: { [id]: color } },
    `the colour of “${name}”`,
  ]);
}
