// What an answer is about. A subject holds ids and looks its name up each time, so it follows a rename.
//
// Each has a `name`, a `question`, a `scope` (the fields that ask `votes` about it), a `key` to tell it from others,
// `takesBoxes`, and `request(lists)`, which gives the route and fields of an answer.

import { index } from "./index.js";

/** A concept, or a search phrase that becomes one with its first answer. */
export class Concept {
  takesBoxes = true;
  #id;
  #name;

  constructor({ id, name }) {
    [this.#id, this.#name] = [id, name];
  }

  get definition() {
    const found = index.concept(this.#id) ?? index.conceptNamed(this.#name);
    if (found) [this.#id, this.#name] = [found.id, found.name];
    return found;
  }

  get name() {
    return this.definition?.name ?? this.#name;
  }

  /** What names it in a request. */
  get ref() {
    return this.definition?.id ?? this.#name;
  }

  get key() {
    return this.ref;
  }

  get question() {
    return `Does it show “${this.name}”?`;
  }

  get scope() {
    return { concept: this.ref };
  }

  /** An answer that was sent by name is still about it once it has an id. */
  hasKey(key) {
    return key === this.key || (index.concept(key) ?? index.conceptNamed(key))?.id === this.key;
  }

  request(lists) {
    return ["feedback", { concept: this.ref, ...lists }];
  }

  toJSON() {
    return { id: this.definition?.id, name: this.name };
  }
}

/** Likeness to a picture of the index. */
export class Example {
  takesBoxes = true;
  name = null;
  question = "Is it like the example?";

  constructor(id) {
    this.key = `like ${id}`;
    this.scope = { like: id };
  }

  hasKey(key) {
    return key === this.key;
  }

  request(lists) {
    return ["feedback", { ...this.scope, ...lists }];
  }
}

/** A class of a cluster set. */
export class Class {
  takesBoxes = false;

  constructor(set, id) {
    Object.assign(this, { set, id, key: `${set} ${id}`, scope: { cluster_set: set } });
  }

  static named(set, name) {
    return new Class(set, index.set(set)?.classes.find((own) => own.name === name)?.id);
  }

  get definition() {
    return index.set(this.set)?.classes.find((own) => own.id === this.id);
  }

  get name() {
    return this.definition?.name;
  }

  get question() {
    return this.definition ? `Is it “${this.name}”?` : "This class no longer exists.";
  }

  hasKey(key) {
    return key === this.key;
  }

  request(lists) {
    return ["clusters/feedback", { ...this.scope, name: this.id, ...lists }];
  }
}
