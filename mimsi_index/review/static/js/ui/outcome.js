// The answer that stands for a picture, and why, in words and on buttons. Takes a status from `Votes`.

import { server } from "../server/api.js";

const WORDS = { true: "Yes", false: "No" };

/** The answer to colour a picture by: one on its way, or else the one that stands. */
export const shownAnswer = ({ stands, unsaved }) => (typeof unsaved === "boolean" ? unsaved : stands);

/** A pressed button is this user's own answer, which need not be the one that stands. */
export function pressButtons(buttons, { mine, unsaved }) {
  const said = unsaved === undefined || unsaved === "undo" ? mine : unsaved;
  for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.answer === String(said));
}

/** A few words for a card, or "" if nobody has answered. */
export function inShort({ stands, mine, votes, otherClass, state }) {
  if (state) return state === "failed" ? "Not saved" : "Saving…";
  if (stands === null) return "";
  if (mine !== null && mine !== stands) return `${WORDS[stands]} · outvoted`;
  if (otherClass) return `No · ${otherClass}`;
  const others = mine === null && votes.length > 0;
  return others ? `${WORDS[stands]} · ${votes.at(-1).user ?? "unsigned"}` : WORDS[stands];
}

/** Who said what, or "" if nobody has answered. */
export function inFull(subject, { stands, votes, state }) {
  if (state) return state === "failed" ? "Your answer is not saved." : "Saving…";
  if (stands === null) return "";
  if (!votes.length) return subject.name === null ? "It is the example." : "No: it was labelled without this tag.";
  const who = ({ user }) => (user === server.user ? "you" : (user ?? "someone unsigned"));
  const what = ({ name, relevant }) => (name === subject.name ? (relevant ? "yes" : "no") : `“${name}”`);
  const said = votes.map((vote) => `${who(vote)} said ${what(vote)}`).join(", ");
  const isSplit = new Set(votes.map(what)).size > 1 && new Set(votes.map(who)).size > 1;
  return `${WORDS[stands]} stands: ${said}.${isSplit ? " The majority decides, and the latest breaks a tie." : ""}`;
}
