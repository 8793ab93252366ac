// The stored votes about the pictures in sight, and answering. This is the only place that tells what an answer is:
// the index counts the votes, and the outbox adds only what is still on its way.

import { BATCH, call, server } from "../server/api.js";
import { inParts, serial } from "../tasks.js";
import { act } from "./actions.js";
import { index } from "./index.js";
import { outbox } from "./outbox.js";

const NO_VOTES = { yes: [], no: [], votes: [] };
const LISTS = { true: "relevant", false: "irrelevant", null: "clear" };

/** Dispatches "change" when what it says about any picture may have changed. */
export class Votes extends EventTarget {
  #scope;
  #stored = new Map();
  #unread = new Set();

  /** `scope()` gives the fields that ask for the votes, or nothing while there is no subject. */
  constructor(scope, signal) {
    super();
    this.#scope = scope;
    index.follow(() => this.reload(), signal);
    outbox.addEventListener("change", () => this.dispatchEvent(new Event("change")), { signal });
  }

  /** Read the votes about some more pictures, and keep them up to date. */
  track(ids) {
    for (const id of ids) {
      if (!this.#stored.has(id)) this.#stored.set(id, NO_VOTES);
      this.#unread.add(id);
    }
    return this.#read();
  }

  forget(ids) {
    for (const id of ids) this.#stored.delete(id);
  }

  reload() {
    return this.track([...this.#stored.keys()]);
  }

  /** The `yes` and `no` names that stand for a picture, and its `votes`. */
  of(id) {
    return this.#stored.get(id) ?? NO_VOTES;
  }

  /**
   * What `stands` for a picture (true, false or null), what this user said (`mine`), and the `votes` behind it.
   * While an answer is on its way, `state` is "saving" or "failed" and `unsaved` is that answer.
   */
  status(subject, id) {
    const { yes, no, votes: all } = this.of(id);
    const stands = yes.includes(subject.name) ? true : no.includes(subject.name) ? false : null;
    const isOwn = (vote) => vote.name === subject.name;
    // In a cluster set, a yes for another class is a no for this one.
    const votes = subject.set ? all.filter((vote) => isOwn(vote) || vote.relevant) : all.filter(isOwn);
    const own = votes.findLast((vote) => vote.user === server.user && isOwn(vote));
    const isAbout = ({ answer }) => answer?.ids.includes(id) && subject.hasKey(answer.subject);
    const entry = outbox.pending.findLast(isAbout);
    const failed = entry ? outbox.error && outbox.waiting.includes(entry) : outbox.refused.some(isAbout);
    const state = failed ? "failed" : entry ? "saving" : "";
    const otherClass = subject.set && !stands ? yes[0] : undefined;
    return {
      stands,
      mine: own?.relevant ?? null,
      box: own?.region,
      votes,
      otherClass,
      state,
      unsaved: entry?.answer.said,
    };
  }

  /** Answer for some pictures under one receipt. `said` is true, false, or null to clear. A repeat saves nothing. */
  say(subject, pictures, said, box = null) {
    const ids = pictures.map((picture) => picture.id);
    const regions = box && said !== null && subject.takesBoxes ? { [ids[0]]: box } : undefined;
    const answer = { subject: subject.key, ids, said, regions };
    if (this.#isRepeat(subject, answer)) return undefined;
    const word = { true: "“yes”", false: "“no”", null: "clearing" }[said];
    const which = pictures.length === 1 ? pictures[0].name : `${pictures.length} pictures`;
    return act(...subject.request({ [LISTS[said]]: ids, regions }), `${word} for ${which}`, answer);
  }

  #isRepeat(subject, answer) {
    const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
    if (outbox.pending.length) return same(outbox.pending.at(-1).answer, answer);
    return answer.ids.every((id) => {
      const { stands, mine, box } = this.status(subject, id);
      const hasSameBox = !answer.regions || same(box, answer.regions[id]);
      return mine === answer.said && (mine === null || stands === mine) && hasSameBox;
    });
  }

  #read = serial(async () => {
    const [scope, ids] = [this.#scope(), [...this.#unread]];
    this.#unread.clear();
    if (!scope) return;
    for (const found of await inParts(ids, BATCH, (refs) => votesAbout(refs, scope)))
      if (this.#stored.has(found.id)) this.#stored.set(found.id, found);
    this.dispatchEvent(new Event("change"));
  });
}

/** A picture that was erased meanwhile must not hide the votes about the others. */
async function votesAbout(refs, scope) {
  try {
    return await call("votes", { refs, ...scope });
  } catch (error) {
    if (error.status !== 404) throw error;
    return call("votes", { refs: (await call("images", { refs })).map((image) => image.id), ...scope });
  }
}
