// What this tab has done, and can undo. The list survives a reload.
//
// An action is {key, title, answer} with its `receipt` or, until that is known, its `request`. It is `takenBack` once
// this tab has undone it, and for as long as the index agrees.

import { call, server } from "../server/api.js";
import { index } from "./index.js";
import { outbox } from "./outbox.js";

const MAX_ACTIONS = 1000;
const RECEIPTS_CHECKED = 200;

let actions = [];
let edits = 0;

const storageName = () => `mimsi-actions:${server.identity}`;

export function startActions() {
  actions = JSON.parse(sessionStorage.getItem(storageName())) ?? [];
  outbox.addEventListener("added", ({ detail: { entry } }) => {
    const { key, title, answer, route, fields, isUndoable } = entry;
    if (isUndoable) actions = [...actions, { key, title, answer, request: { route, fields } }].slice(-MAX_ACTIONS);
    store();
  });
  outbox.addEventListener("saved", ({ detail: { entry, reply } }) => {
    const action = actions.find((own) => own.key === (entry.undoes?.fields.key ?? entry.key));
    if (action) Object.assign(action, { receipt: entry.undoes ? reply.undoes[0] : reply.id, request: undefined });
    store();
  });
  outbox.addEventListener("discarded", ({ detail: { entry } }) => {
    actions = actions.filter((own) => own.key !== entry.key);
    store();
  });
  index.follow(noticeRedos);
}

/** Send a write that has a receipt, under the present user's name. */
export function act(route, fields, title, answer = undefined) {
  return outbox.add(route, { ...fields, user: server.user }, { title, answer, isUndoable: true });
}

export const lastAction = () => actions.findLast((action) => !action.takenBack);

/** Take back this tab's last action, whatever others have done since. Returns that action. */
export function undoLast() {
  const action = lastAction();
  if (!action) return undefined;
  const refused = outbox.refused.find((entry) => entry.key === action.key);
  action.takenBack = true;
  store();
  if (refused) outbox.discard(refused);
  else {
    const more = { title: `Undo of ${action.title}`, done: `Undid ${action.title}.`, undoes: action.request };
    if (action.answer) more.answer = { ...action.answer, said: "undo" };
    outbox.add("undo", { receipt: action.receipt, user: server.user }, more);
  }
  return action;
}

/** Undo any receipt from the history. If it is an undo itself, what comes back becomes the last action again. */
export function undoReceipt({ id, undoes }, title) {
  const back = actions.filter((action) => undoes.includes(action.receipt));
  for (const action of back) action.takenBack = false;
  for (const action of actions) if (action.receipt === id) action.takenBack = true;
  actions = [...actions.filter((action) => !back.includes(action)), ...back];
  store();
  outbox.add("undo", { receipt: id, user: server.user }, { title });
}

/** Another tab or program may bring back what this tab has undone. */
async function noticeRedos() {
  const undone = actions.slice(actions.indexOf(lastAction()) + 1);
  if (!undone.length || outbox.waiting.length) return;
  const before = edits;
  const receipts = await call("history", { limit: RECEIPTS_CHECKED });
  if (edits !== before) return;
  const standing = new Set(receipts.filter((receipt) => !receipt.undone).map((receipt) => receipt.id));
  for (const action of undone) action.takenBack = !standing.has(action.receipt);
  store();
}

function store() {
  edits += 1;
  sessionStorage.setItem(storageName(), JSON.stringify(actions));
}
