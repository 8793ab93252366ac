// Following the ranking after a change, without moving a picture that the user may be about to answer for.

import { without } from "./sources.js";

const MAX_RERANKED = 120;

const idsOf = (cards) => cards.map((card) => card.id);

/** Give the free places to the best pictures that have no place of their own. */
export async function rerank(grid) {
  const before = freeCards(grid);
  if (!before.size) return;
  const kept = grid.cards.filter((card) => !before.has(card));
  const hits = await grid.source.fetch({ count: Math.min(before.size, MAX_RERANKED), ...without(kept) });
  const shown = new Set(idsOf(grid.cards));
  const arrived = await grid.makeCards(hits.filter((hit) => !shown.has(hit.id)));

  // The cursor and the pointer may have moved meanwhile.
  const free = freeCards(grid);
  const available = new Map([...free, ...arrived].map((card) => [card.id, card]));
  const ranked = hits.filter((hit) => available.has(hit.id));
  for (const hit of ranked) {
    available.get(hit.id).rescore(hit);
    available.get(hit.id).picture.class = hit.class;
  }
  const incoming = [...new Set([...ranked.map((hit) => available.get(hit.id)), ...free])];
  const left = incoming.splice(free.size);
  grid.votes.forget(idsOf(left));
  grid.arrange(grid.cards.map((card) => (free.has(card) ? incoming.shift() : card)));
}

/** Bring the scores of the cards that kept their places up to date. */
export async function rescore(grid) {
  const free = freeCards(grid);
  await readScores(grid, grid.cards.filter((card) => !free.has(card) && !grid.hasAnswer(card)).slice(-MAX_RERANKED));
}

export async function readScores(grid, cards) {
  if (!cards.length) return;
  const hits = await grid.source.fetch({ count: cards.length, only: idsOf(cards) });
  for (const card of cards) card.rescore(hits.find((hit) => hit.id === card.id && hit.class === card.picture.class));
  grid.draw();
}

/** A card keeps its place in and above the cursor's row, and if it is answered, selected or pointed at. */
function freeCards(grid) {
  const { columns, cursor, selection } = grid;
  const first = (Math.floor(cursor.position / columns) + 1) * columns;
  const stays = (card) => card.wasAnswered || grid.hasAnswer(card) || selection.has(card) || card.isPointedAt;
  return new Set(grid.cards.slice(first).filter((card) => !stays(card)));
}
