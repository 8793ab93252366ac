// The keyboard.

import { Detail } from "./detail.js";
import { byId, named } from "./dom.js";
import { Grid } from "./grid.js";
import { answerWord, toast } from "./notices.js";
import { outbox } from "./outbox.js";
import { toggleRegions } from "./preferences.js";
import { navigate } from "./router.js";

const ANSWERS = { y: true, n: false, c: null };

const grid = () => (Grid.current?.signal.aborted ? null : Grid.current);

export function undo() {
  const entry = outbox.undo();
  if (!entry) return toast("There is no answer from this page to undo. Earlier ones are in History.");
  toast(`Undid “${answerWord(entry.answer)}” for `, named(entry.name));
  grid()?.reveal(entry);
  Detail.current?.follow();
}

export function onKey(event) {
  const key = event.key?.toLowerCase();
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (key === "escape" && !event.target.closest("dialog")) {
      event.preventDefault();
      event.target.blur();
      grid()?.moveBy(0);
    }
    return;
  }
  const chord = event.ctrlKey || event.metaKey;
  if (event.altKey || (chord && (key !== "z" || event.shiftKey)) || document.querySelector("dialog.small[open]"))
    return;
  const local = Detail.current ? inDetail(key, Detail.current) : (inGrid(key, event) ?? anywhere(key));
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

function inGrid(key, event) {
  const shown = grid();
  if (!shown?.cards.length) return undefined;
  if (key in ANSWERS) return () => shown.answerHere(ANSWERS[key]);
  const step = { arrowleft: -1, arrowright: 1, arrowup: -shown.columns, arrowdown: shown.columns }[key];
  if (step) return () => shown.moveBy(step);
  if (key === "enter" && !event.target.matches("button, a")) return () => shown.open();
  return key === "s" ? () => shown.similar() : undefined;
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
