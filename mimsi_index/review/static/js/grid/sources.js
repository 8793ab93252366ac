// A grid's request for a page, {count, skip, films, only}, and its translation to what a route takes.

import { isFrame } from "../state/images.js";

/** The part of a request that names the pictures to skip, and the films that they are frames of. */
export function without(cards) {
  const pictures = cards.map((card) => card.picture);
  return { skip: pictures.map(({ id }) => id), films: pictures.filter(isFrame).map(({ path }) => path) };
}

/** The `k` and `where` of a route that ranks. */
export function ranked({ count, skip, only }, ...filters) {
  const conditions = [...filters, skip?.length && { $not: { $id: skip } }, only && { $id: only }].filter(Boolean);
  return { k: count, where: conditions.length ? { $and: conditions } : null };
}

/** A page of a whole list of hits. */
export function pageOf(hits, { count, skip = [], only }) {
  const [skipped, wanted] = [new Set(skip), only && new Set(only)];
  return hits.filter(({ id }) => !skipped.has(id) && (!wanted || wanted.has(id))).slice(0, count);
}

/** The hits for the judgments with one answer, latest first. */
export function answered(judgments, relevant) {
  const wanted = judgments.filter((own) => own.relevant === relevant && !own.removed);
  return wanted.reverse().map(({ id, region }) => ({ id, region }));
}
