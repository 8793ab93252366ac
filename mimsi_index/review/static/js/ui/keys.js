// The keyboard.

import { Detail } from "../detail/detail.js";
import { Grid } from "../grid/grid.js";
import { server } from "../server/api.js";
import { undoLast } from "../state/actions.js";
import { byId } from "./dom.js";
import { searchLike } from "./links.js";
import { toggleRegions } from "./preferences.js";
import { navigate } from "./router.js";
import { toast } from "./toast.js";

const ANSWERS = { y: true, n: false, c: null };

export function undo() {
  const action = undoLast();
  if (!action) return toast("There is nothing from this tab to undo. Earlier answers are in History.");
  if (action.answer) Grid.current?.reveal(action.answer);
  Detail.current?.follow();
}

export function onKey(event) {
  const key = event.key?.toLowerCase();
  if (event.target.matches("input:not([type=checkbox]), select, textarea, video")) {
    if (key === "escape" && !event.target.closest("dialog")) {
      event.preventDefault();
      event.target.blur();
      Grid.current?.moveBy(0);
    }
    return;
  }
  const chord = event.ctrlKey || event.metaKey;
  if (event.altKey || (chord && (key !== "z" || event.shiftKey)) || document.querySelector("dialog.small[open]"))
    return;
  const local = Detail.current ? inDetail(key, Detail.current) : (inGrid(key, event, Grid.current) ?? anywhere(key));
  const action = chord || key === "u" ? undo : local;
  if (!action) return;
  event.preventDefault();
  // A key held down may move, but must not answer for pictures that nobody looked at.
  if (!event.repeat || key.startsWith("arrow")) action();
}

function inDetail(key, detail) {
  if (key in ANSWERS) return () => detail.answerHere(ANSWERS[key]);
  return { arrowleft: () => detail.moveBy(-1), arrowright: () => detail.moveBy(1), s: () => detail.similar() }[key];
}

function inGrid(key, event, grid) {
  if (!grid?.cards.length) return undefined;
  const { selection, columns } = grid;
  const marked = (action) => () => {
    const card = grid.cursor.bringIntoSight();
    if (card) action(card);
  };
  if (key in ANSWERS)
    return () => (selection.cards.length ? selection.answer(ANSWERS[key]) : grid.answerHere(ANSWERS[key]));
  const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
  if (step) return () => grid.moveBy(step);
  return {
    enter: event.target.matches("button, a, summary") ? undefined : marked((card) => grid.open(card)),
    s: marked((card) => searchLike(card.picture)),
    x: server.readonly ? undefined : marked((card) => selection.toggle(card, event.shiftKey)),
    a: server.readonly ? undefined : () => selection.selectSeen(),
    escape: selection.isActive ? () => selection.clear() : undefined,
  }[key];
}

function anywhere(key) {
  const link = /^[1-9]$/.test(key) && document.querySelectorAll("nav a")[key - 1];
  if (link) return () => link.click();
  return { "/": focusSearch, "?": () => byId("help").showModal(), r: toggleRegions }[key];
}

async function focusSearch() {
  if (!byId("words")) await navigate("search");
  byId("words")?.focus();
  byId("words")?.select();
}
