// Turning a grid's request for a page ({count, skip, only}) into what a route takes.

/** The `k` and `where` of a route that ranks. */
export function ranked({ count, skip, only }, where = null) {
  const conditions = [where, skip?.length && { $not: { $id: skip } }, only && { $id: only }].filter(Boolean);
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
