// The classes of a cluster set: their most doubtful members, their examples, and the pictures that have no class.

import { Grid } from "../grid/grid.js";
import { answered, pageOf, ranked } from "../grid/sources.js";
import { call, server } from "../server/api.js";
import { index } from "../state/index.js";
import { Class } from "../state/subjects.js";
import { serial } from "../tasks.js";
import { menu } from "../ui/dialogs.js";
import { fill, h, named } from "../ui/dom.js";
import { navigate, remember } from "../ui/router.js";
import { banner, emptyState, fillSideList, keyHints, sidePanel, tabs } from "../ui/widgets.js";
import { auditSource, setEstimate } from "./audit.js";
import { askNewClass, deleteSet, recolorClass, removeClass, renameClass, renameSet } from "./editing.js";
import { chosenSet, createSet, noSets, setChoice } from "./sets.js";

const [ALL, NO_CLASS] = ["all", "none"];
const HELP = "A no moves a picture to its next best class. Open it to choose the class yourself.";
const SET_LISTS = { doubtful: "Most doubtful", audit: "Audit", mistakes: "Possible mistakes" };

const judged = async (fields) => (await call("clusters/judgments", fields)).filter((own) => !own.implied);

const LISTS = {
  doubtful: {
    label: "Most doubtful",
    live: true,
    pageSize: 20,
    fetch: (fields, page) => call("clusters/review", { ...fields, ...ranked(page) }),
    empty: "No member is waiting for an answer",
  },
  members: {
    label: "Surest",
    live: true,
    fetch: (fields, page) => call("clusters/members", { ...fields, ...ranked(page) }),
    empty: "This class has no members",
  },
  examples: {
    label: "Examples",
    fetch: async (fields, page) => pageOf(answered(await judged(fields), true), page),
    empty: "No picture is confirmed for this class",
  },
  rejected: {
    label: "Rejected",
    fetch: async (fields, page) => pageOf(answered(await judged(fields), false), page),
    empty: "This class has rejected no picture",
  },
};

/** `chosen` has the id of a `set`, a `class` (an id, ALL or NO_CLASS) and a `list`. */
export async function classesView(chosen, signal) {
  const { id: set, classes } = chosenSet(chosen.set, signal) ?? {};
  if (!set) return noSets();
  const id = [NO_CLASS, ...classes.map((own) => own.id)].includes(chosen.class) ? chosen.class : ALL;
  const list = Object.hasOwn(id === ALL ? SET_LISTS : LISTS, chosen.list) ? chosen.list : "doubtful";
  const shown = { set, class: id, list, skipped: chosen.skipped };
  const change = (changes) => navigate("classes", { set, class: id, list, ...changes });
  remember(shown);

  const choice = setChoice(set, (other) => change({ set: other }), signal);
  const side = sidePanel("Classes", signal, choice, classList(shown, change, signal));
  if (list === "audit") side.append(setEstimate(set, () => change({ skipped: true }), signal));
  const content = { [ALL]: allClasses, [NO_CLASS]: unassigned }[id] ?? oneClass;
  return h("div.split", {}, side, h("div", {}, content(shown, change, signal)));
}

function classList({ set, class: current }, change, signal) {
  const element = h("ul");
  let counts = null;

  const item = (id, name, count, more) => ({
    name,
    count,
    current: id === current,
    onclick: () => change({ class: id }),
    ...more,
  });
  const items = () => [
    item(ALL, "All classes"),
    ...(index.set(set)?.classes ?? []).map(({ id, name, confirmed, color }) =>
      item(id, name, counts?.get(id), { color, note: !confirmed && "no examples" }),
    ),
    ...(counts?.get(NO_CLASS) > 0 || current === NO_CLASS ? [item(NO_CLASS, "No class", counts?.get(NO_CLASS))] : []),
  ];

  // All counts are replaced at once, so that they always add up.
  const recount = serial(async () => {
    const found = await call("clusters/counts", { cluster_set: set }).catch(() => null);
    const classes = index.set(set)?.classes ?? [];
    const isCurrent = found && classes.every(({ name }) => Object.hasOwn(found, name));
    counts = isCurrent ? new Map(classes.map(({ id, name }) => [id, found[name]])) : null;
    counts?.set(NO_CLASS, Math.max(0, index.images - Object.values(found).reduce((a, b) => a + b, 0)));
    fillSideList(element, items());
  });
  index.watch(items, (found) => fillSideList(element, found), signal);
  index.followAfterPause(recount, signal);
  recount();
  return element;
}

function allClasses({ set, list, skipped }, change, signal) {
  const scope = { cluster_set: set };
  const mistakes = async (page) => pageOf(await call("clusters/mistakes", { ...scope, k: server.limits.k }), page);
  const source = {
    doubtful: {
      live: true,
      pageSize: 20,
      fetch: (page) => call("clusters/review", { ...scope, ...ranked(page) }),
      empty: () => emptyState("yes", "Every picture has an answer"),
    },
    audit: { ...auditSource("clusters/", () => scope, skipped), needsClass: true },
    mistakes: { fetch: mistakes, empty: () => emptyState("yes", "No answer looks like a mistake") },
  }[list];
  const grid = new Grid({ ...source, set, fetch: async (page) => withClasses(set, await source.fetch(page)) }, signal);
  const help = list === "audit" ? "A no opens the picture, so that you can choose its class." : HELP;
  const lists = tabs("Lists", SET_LISTS, list, (other) => change({ list: other }));
  return [
    titleRow("Is each picture in the right class?", set),
    h("p.quiet", {}, help),
    h("div.toolbar", {}, lists, grid.selection.button(), keyHints()),

    grid.element,
  ];
}

/** A picture without a class is asked about the first. */
async function withClasses(set, hits) {
  const names = hits.length ? await call("clusters/assign", { cluster_set: set, refs: hits.map(({ id }) => id) }) : [];
  const classOf = (name) => (name === null ? index.set(set).classes[0] : Class.named(set, name)).id;
  return hits.map((hit, position) => ({ ...hit, class: classOf(names[position]) })).filter((hit) => hit.class);
}

function oneClass({ set, class: id, list }, change, signal) {
  const subject = new Class(set, id);
  const { live, pageSize, fetch: fetchList, empty } = LISTS[list];
  const fields = { ...subject.scope, name: subject.id };
  const source = {
    subject,
    live,
    pageSize,
    fetch: (page) => fetchList(fields, page),
    empty: () => emptyState("classes", empty),
  };
  const grid = new Grid(source, signal);

  const heading = h("div");
  const draw = () => {
    const title = ["Is it “", named(subject.name), "”?"];
    fill(
      heading,
      titleRow(title, subject.set, subject),
      subject.definition?.confirmed ? h("p.quiet", {}, HELP) : noExamples(subject),
    );
  };
  index.watch(() => [subject.name, !subject.definition?.confirmed], draw, signal);
  const labels = Object.fromEntries(Object.entries(LISTS).map(([own, { label }]) => [own, label]));
  const lists = tabs("Lists", labels, list, (other) => change({ list: other }));
  return [heading, h("div.toolbar", {}, lists, grid.selection.button(), keyHints()), grid.element];
}

function noExamples({ name }) {
  const find = () => navigate("search", index.readsText ? { words: { name } } : {});
  const meanwhile = index.readsText ? "goes by its name alone" : "takes no pictures";
  const text = `This class has no examples yet. It ${meanwhile} until you confirm some.`;
  return banner("alert", text, h("button", { onclick: find }, "Find pictures"));
}

function unassigned({ set }, _, signal) {
  const source = {
    fetch: (page) => call("clusters/members", { cluster_set: set, name: null, ...ranked(page) }),
    empty: () => emptyState("yes", "Every picture has a class"),
  };
  const grid = new Grid(source, signal);
  const help = h(
    "p.quiet",
    {},
    "Every class has rejected these. Open one to choose its class, or select some to start a new class.",
  );
  return [titleRow("Pictures without a class", set), help, h("div.toolbar", {}, grid.selection.button()), grid.element];
}

function titleRow(title, set, subject = null) {
  const edits = menu("edit", "Edit", [
    subject && ["Rename this class…", () => renameClass(subject)],
    subject && ["Change its colour…", () => recolorClass(subject)],
    subject && ["Remove this class…", () => removeClass(subject)],
    index.readsText && ["Add a class…", () => askNewClass(index.set(set))],
    ["Rename the cluster set…", () => renameSet(index.set(set))],
    ["Delete the cluster set…", () => deleteSet(index.set(set))],
    index.readsText && ["New cluster set…", () => createSet()],
  ]);
  return h("div.row", {}, h("h2.question.grow", {}, title), !server.readonly && edits);
}
