// The receipts, latest first, from this page and from everywhere else.

import { Detail } from "../detail/detail.js";
import { thumbnail } from "../pictures/frame.js";
import { BATCH, call, server } from "../server/api.js";
import { undoReceipt } from "../state/actions.js";
import { describe } from "../state/images.js";
import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { inParts, serial } from "../tasks.js";
import { counted, fill, h, named, refill } from "../ui/dom.js";
import { redraw } from "../ui/router.js";
import { emptyState } from "../ui/widgets.js";

const PAGE = 100;
const PICTURES = 3;
const MAX_NAMES = 3;
const VERBS = {
  feedback: "Answered",
  label: "Labelled",
  define: "Defined",
  rename: "Renamed",
  merge: "Merged",
  delete: "Deleted",
  create: "Created",
  "add class": "Added a class to",
  "rename class": "Renamed a class of",
  "remove class": "Removed a class of",
  undo: "Undid",
};
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export async function historyView(_, signal) {
  const rows = new Map();
  let receipts = [];
  let limit = PAGE;

  // While the pointer is on the table, no row moves: a click must reach the receipt that the user aimed at.
  let newestShown = Infinity;
  const hold = (event) => {
    newestShown = event.type === "pointerenter" && event.pointerType === "mouse" ? receipts[0].id : Infinity;
    draw();
  };
  const body = h("tbody");
  const header = ["Receipt", "Pictures", "What", "Who", "When", "Undo"].map((text) => h("th", { scope: "col" }, text));
  const attributes = { "aria-label": "History", onpointerenter: hold, onpointerleave: hold };
  const table = h("table", attributes, h("thead", {}, h("tr", {}, header)), body);
  const waiting = h("p.quiet.waiting", { role: "status" });
  const showEarlier = () => {
    limit += PAGE;
    reload();
  };
  const earlier = h("button", { onclick: showEarlier }, "Show earlier");
  const explanation = "Every answer, from this page or from any program, is listed here and can be undone.";
  const empty = emptyState("history", "No answers yet", h("p", {}, explanation));

  function draw() {
    const shown = receipts.filter(({ id }) => id <= newestShown);
    for (const receipt of shown) rows.get(receipt.id).draw(receipt, receipts);
    const elements = shown.map(({ id }) => rows.get(id).element);
    for (const element of [...body.children]) if (!elements.includes(element)) element.remove();
    elements.forEach(
      (element, position) => body.children[position] === element || body.insertBefore(element, body.children[position]),
    );
    const newer = receipts.length - shown.length;
    refill(waiting, newer > 0 && `Move the pointer off the table to see ${counted(newer, "newer receipt")}.`);
    [table.hidden, empty.hidden, earlier.hidden] = [!receipts.length, receipts.length > 0, receipts.length < limit];
  }

  const reload = serial(async () => {
    const found = (await call("history", { limit })).reverse();
    const unknown = found.map(({ id }) => id).filter((id) => !rows.has(id));
    const answers = await inParts(unknown, BATCH, (part) => call("answers_in", { receipts: part, k: PICTURES }));
    const pictures = await describe(answers.map(({ id, receipt, name }) => ({ id, receipt, about: name })));
    for (const id of unknown) rows.set(id, new Row(pictures.filter(({ receipt }) => receipt === id)));
    receipts = found;
    draw();
  });

  // A row's pictures and class names are read once.
  const classNames = () => JSON.stringify(index.sets.map(({ classes }) => classes.map(({ id, name }) => [id, name])));
  const [names, images] = [classNames(), index.images];
  index.follow(() => (classNames() !== names || index.images < images ? void redraw() : reload()), signal);
  await reload();
  outbox.addEventListener("change", draw, { signal });
  return h("div.history", {}, waiting, table, earlier, empty);
}

class Row {
  #drawn = "";
  #what = h("td");
  #cells = [h("td.quiet"), h("td"), this.#what, h("td"), h("td.quiet")];
  #button = h("button.plain");
  #note = h("span.quiet");
  element = h("tr", {}, this.#cells, h("td", {}, this.#button, this.#note));

  constructor(pictures) {
    this.about = pictures[0]?.about;
    const opener = (picture) =>
      h(
        "button",
        { "aria-label": `Open ${picture.name}`, title: picture.name, onclick: () => new Detail(picture) },
        thumbnail(picture).element,
      );
    fill(this.#cells[1], h("div.row", {}, pictures.map(opener)));
  }

  draw(receipt, receipts) {
    const { id, user, time, undone, undoes } = receipt;
    const undoer = undone && receipts.find((other) => !other.undone && other.undoes.includes(id));
    // An undo of one receipt is taken back on that receipt's row, where its button has become Redo.
    const target = undone ? undoer?.undoes.length === 1 && undoer : undoes.length !== 1 && receipt;
    const isSending = outbox.pending.some(({ route, fields }) => route === "undo" && fields.receipt === target?.id);
    const drawing = JSON.stringify([receipt, target?.id, isSending]);
    if (drawing === this.#drawn) return;
    this.#drawn = drawing;

    const verb = undone ? "Redo" : "Undo";
    this.element.dataset.undone = undone;
    fill(this.#cells[0], String(id));
    const isAboutClass = receipt.action === "feedback" && index.sets.some(({ name }) => name === receipt.concepts[0]);
    fill(this.#what, describeReceipt(receipt, receipts, isAboutClass && this.about));
    fill(this.#cells[3], user && named(user));
    fill(this.#cells[4], clock.format(new Date(time)));
    fill(this.#note, undone && (!target || server.readonly) && "Undone");
    this.#button.setAttribute("aria-label", `${verb} receipt ${id}`);
    this.#button.setAttribute("aria-disabled", isSending);
    const onclick = () => isSending || undoReceipt(target, `${verb} of receipt ${id}`);
    Object.assign(this.#button, { textContent: verb, hidden: !target || server.readonly, onclick });
  }
}

function describeReceipt(receipt, receipts, className) {
  const { action, concepts, relevant, irrelevant, cleared } = receipt;
  const about =
    concepts.length > MAX_NAMES
      ? counted(concepts.length, "concept")
      : concepts.map((name, position) => [position > 0 && ", ", h("strong", {}, named(name))]);
  const verb = VERBS[action] ?? action[0].toUpperCase() + action.slice(1).replaceAll("_", " ");
  const what = receipt.undoes.length
    ? [describeUndo(receipt, receipts), concepts.length > 0 && [" of ", about]]
    : [
        verb,
        " ",
        className && [h("strong", {}, named(className)), " in "],
        concepts.length ? about : "a search by example",
      ];
  const badge = (count, word, answer) =>
    count > 0 && h("span.badge", { "data-answer": answer }, `${count.toLocaleString("en")} ${word}`);
  return [
    h("span.what", {}, what),
    badge(relevant, "yes", true),
    badge(irrelevant, "no", false),
    badge(cleared, "cleared"),
  ];
}

function describeUndo({ undoes }, receipts) {
  if (undoes.length > 1) return `Undid ${counted(undoes.length, "receipt")}`;
  const undone = receipts.find(({ id }) => id === undoes[0])?.undoes ?? [];
  return undone.length === 1 ? `Brought back receipt ${undone[0]}` : `Undid receipt ${undoes[0]}`;
}
