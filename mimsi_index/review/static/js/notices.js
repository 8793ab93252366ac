// What the page says about saving: the state in the header, a failure that stays, and passing remarks.

import { index } from "./api.js";
import { byId, counted, fill, h, icon, named } from "./dom.js";
import { outbox } from "./outbox.js";

const TOAST_MILLISECONDS = 4000;
const notices = byId("notices");
const remark = byId("toast");
const failure = byId("failure");
let timer;
let shownFailure = "";

export const answerWord = (answer) => ({ true: "yes", false: "no", null: "cleared" })[answer];

export function toast(...content) {
  fill(remark, content);
  clearTimeout(timer);
  timer = setTimeout(() => fill(remark), TOAST_MILLISECONDS);
}

/** A modal dialog makes everything outside it inert, so the notices go with it. */
export function showNoticesIn(element) {
  element.append(notices);
}

export function showSaving() {
  const { pending, saved, error } = outbox;
  const state = error ? "failed" : pending.length ? "saving" : saved.length ? "saved" : "";
  const words = { failed: `${pending.length} not saved`, saving: "Saving…", saved: `${saved.length} saved` }[state];
  byId("saving").className = state;
  fill(byId("saving"), index.readonly ? "Read-only" : words);
  byId("undo").disabled = !outbox.undoable;

  const failing = error ? `${pending.length} ${error.message}` : "";
  if (failing !== shownFailure) fill(failure, error && describe(pending, error));
  shownFailure = failing;
}

function describe(pending, error) {
  const [{ undoes, answer, name }] = pending;
  const title = `${counted(pending.length, "answer")} ${pending.length === 1 ? "is" : "are"} not saved`;
  const first = [undoes ? "The undo" : `The “${answerWord(answer)}”`, " for ", named(name), " failed. "];
  return [
    icon("alert"),
    h("div", {}, h("strong", {}, title), h("p", {}, first, error.message)),
    h("button.primary", { onclick: () => outbox.retry() }, "Retry"),
    h("button", { onclick: () => outbox.discard() }, pending.length === 1 ? "Discard" : "Discard this one"),
  ];
}
