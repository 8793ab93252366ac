// What the page says about saving: the state in the header, and failures, which stay until they are dealt with.

import { server } from "../server/api.js";
import { lastAction } from "../state/actions.js";
import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { byId, counted, fill, h, icon, named, refill } from "./dom.js";
import { toast } from "./toast.js";

const [status, undoButton, failure] = ["saving", "undo", "failure"].map(byId);
let hasSaved = false;
let shownFailure = "";

export function showSaving() {
  outbox.addEventListener("change", draw);
  index.addEventListener("failed", draw);
  outbox.addEventListener("saved", ({ detail: { entry } }) => {
    hasSaved = true;
    if (entry.done) toast(entry.done);
  });
  outbox.addEventListener("refused", ({ detail: { entry } }) => {
    if (entry.route === "undo") toast("Nothing was changed. ", entry.refusal);
  });
}

function draw() {
  const unsaved = (outbox.error ? outbox.waiting.length : 0) + outbox.refused.length;
  const [state, words] = headline(unsaved);
  status.className = state;
  status.title = index.error?.message ?? "";
  refill(status, words);
  undoButton.disabled = !lastAction();
  undoButton.title = `Undo ${lastAction()?.title ?? "your last answer"} (U)`;

  const failing = JSON.stringify([unsaved, outbox.error?.message]);
  if (failing !== shownFailure) fill(failure, outbox.error ? held() : unsaved > 0 && refused());
  shownFailure = failing;
}

function headline(unsaved) {
  if (unsaved) return ["failed", `${unsaved} not saved`];
  if (index.error) return ["failed", "Not connected"];
  if (outbox.pending.length) return ["saving", "Saving…"];
  if (server.readonly) return ["", "Read-only"];
  return hasSaved || lastAction() ? ["saved", "Saved"] : ["", ""];
}

function held() {
  const { waiting, error } = outbox;
  return notice(
    waiting,
    [error.message, " This browser keeps trying, even after a reload."],
    [
      h("button.primary", { onclick: () => outbox.send() }, "Retry"),
      h(
        "button",
        { onclick: () => outbox.discard(waiting[0]) },
        waiting.length === 1 ? "Discard" : "Discard the first",
      ),
    ],
  );
}

function refused() {
  const entries = outbox.refused;
  return notice(
    entries,
    ["The index refused ", named(entries[0].title), ". ", entries[0].refusal],
    [
      h("button", { onclick: () => outbox.retryRefused() }, "Retry"),
      h("button.primary", { onclick: () => entries.forEach((entry) => outbox.discard(entry)) }, "Discard"),
    ],
  );
}

function notice(entries, explanation, buttons) {
  return [icon("alert"), h("div", {}, h("strong", {}, notSaved(entries)), h("p", {}, explanation)), buttons];
}

export function notSaved(entries) {
  const noun = entries.every((entry) => entry.answer && entry.route !== "undo") ? "answer" : "change";
  return `${counted(entries.length, noun)} ${entries.length === 1 ? "is" : "are"} not saved`;
}
