// The receipts, latest first, from this page and from everywhere else.

import { call, index } from "../api.js";
import { Detail } from "../detail.js";
import { counted, fill, h, named } from "../dom.js";
import { toast } from "../notices.js";
import { outbox } from "../outbox.js";
import { thumbnail } from "../pictures.js";
import { emptyState, load } from "../widgets.js";

const PAGE = 100;
const MAX_NAMES = 3;
const VERBS = {
  feedback: "Answered",
  label: "Labelled",
  define: "Defined",
  rename: "Renamed",
  merge: "Merged",
  delete: "Deleted",
  create: "Created",
  undo: "Undid",
};
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export async function historyView(_, signal) {
  const element = h("div.history");
  let limit = PAGE;

  async function undo(receipt) {
    try {
      await call("undo", { receipt: receipt.id });
      outbox.forget(receipt.id);
    } catch (error) {
      toast("Not undone. ", error.message);
    }
    await load(element, table);
    element.querySelector("button")?.focus({ preventScroll: true });
  }

  async function table() {
    const receipts = await call("history", { limit });
    if (!receipts.length)
      return emptyState(
        "history",
        "No answers yet",
        h("p", {}, "Every answer, from this page or from any program, is listed here and can be undone."),
      );
    const header = h(
      "tr",
      {},
      ["Receipt", "Pictures", "What", "Who", "When", "Undo"].map((text) => h("th", { scope: "col" }, text)),
    );
    const earlier = () => {
      limit += PAGE;
      load(element, table);
    };
    return [
      h(
        "table",
        { "aria-label": "History" },
        h("thead", {}, header),
        h(
          "tbody",
          {},
          receipts.map((receipt) => row(receipt, undo)),
        ),
      ),
      receipts.length === limit && h("button", { onclick: earlier }, "Show earlier"),
    ];
  }

  outbox.addEventListener("saved", () => load(element, table), { signal });
  return fill(element, await table());
}

function opener(card) {
  return h(
    "button",
    { "aria-label": `Open ${card.name}`, title: card.name, onclick: () => new Detail(card) },
    thumbnail(card).element,
  );
}

function row(receipt, undo) {
  const { id, action, concepts, relevant, irrelevant, cleared, undoes, undone, user, time } = receipt;
  const about =
    concepts.length > MAX_NAMES
      ? counted(concepts.length, "concept")
      : concepts.map((name, place) => [place > 0 && ", ", h("strong", {}, named(name))]);
  const target = undoes.length === 1 ? `receipt ${undoes[0]}` : undoes.length > 1 && counted(undoes.length, "receipt");
  const badge = (count, word, answer) =>
    count > 0 && h("span.badge", { "data-answer": answer }, `${count.toLocaleString("en")} ${word}`);
  const verb = VERBS[action] ?? action[0].toUpperCase() + action.slice(1).replaceAll("_", " ");
  const what = [
    verb,
    " ",
    target,
    target && concepts.length > 0 && " of ",
    concepts.length || target ? about : "a search by example",
  ];
  const label = action === "undo" ? "Redo" : "Undo";
  const button =
    !index.readonly &&
    h("button.plain", { "aria-label": `${label} receipt ${id}`, onclick: () => undo(receipt) }, label);
  return h(
    "tr",
    { "data-undone": undone },
    h("td.quiet", {}, String(id)),
    h("td", {}, h("div.row", {}, receipt.pictures.map(opener))),
    h(
      "td",
      {},
      h("span.what", {}, what),
      badge(relevant, "yes", "true"),
      badge(irrelevant, "no", "false"),
      badge(cleared, "cleared"),
    ),
    h("td", {}, user && named(user)),
    h("td.quiet", {}, clock.format(new Date(time))),
    h("td", {}, undone ? h("span.quiet", {}, "Undone") : button),
  );
}
