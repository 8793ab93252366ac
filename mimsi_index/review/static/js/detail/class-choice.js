// A picture's class in one cluster set, and the list that chooses another.

import { server } from "../server/api.js";
import { index } from "../state/index.js";
import { Class } from "../state/subjects.js";
import { Votes } from "../state/votes.js";
import { fill, h, named, percent, refill } from "../ui/dom.js";
import { inFull } from "../ui/outcome.js";

export class ClassChoice {
  #heading = h("h3");
  #state = h("p.quiet");
  #chosen; // the id that the user chose, or else that the large view asks about
  #listed = "";
  #tag;

  constructor(set, picture, view, signal) {
    Object.assign(this, { set, picture });
    this.#chosen = view.subject?.set === set ? view.subject.id : undefined;
    this.votes = new Votes(() => index.set(set) && { cluster_set: set }, signal);
    this.votes.addEventListener("change", () => this.#draw());

    // In a focused list, Y would pick a class that starts with y. It keeps the focus only while keys go through it.
    let byKeys = false;
    const onchange = () => {
      this.#chosen = this.list.value;
      view.askAbout(new Class(set, this.#chosen));
      if (!byKeys) this.list.closest("[tabindex]").focus();
    };
    const notice = (event) => (byKeys = event.type === "keydown");
    this.list = h("select", { disabled: server.readonly, onchange, onkeydown: notice, onpointerdown: notice });
    const confirm = () => this.votes.say(new Class(set, this.list.value), [picture], true);
    const button = !server.readonly && h("button", { onclick: confirm }, "Confirm");
    this.element = h("div", {}, this.#heading, this.#state, h("div.row.choice", {}, this.list, button));
  }

  /** Takes the reply of `annotate`. */
  async update(found) {
    await this.votes.track([this.picture.id]);
    this.#tag = found.find((tag) => tag.cluster_set === index.set(this.set)?.name) ?? null;
    this.#draw();
  }

  #draw() {
    const definition = index.set(this.set);
    if (!definition || this.#tag === undefined) return;
    const { name, classes } = definition;
    const present = Class.named(this.set, this.votes.of(this.picture.id).yes[0] ?? this.#tag?.concept);
    refill(this.#heading, "Class in ", named(name));
    refill(this.#state, this.#describe(present));
    this.list.setAttribute("aria-label", `Class in ${name}`);

    const selected = classes.find(({ id }) => id === this.#chosen)?.id ?? present.id;
    const listed = JSON.stringify([selected, classes.map((own) => [own.id, own.name])]);
    if (listed !== this.#listed)
      fill(
        this.list,
        classes.map((own) => h("option", { value: own.id, selected: own.id === selected }, own.name)),
      );
    this.#listed = listed;
  }

  #describe(present) {
    if (!present.definition) return "No class: every one has rejected it.";
    const status = this.votes.status(present, this.picture.id);
    if (status.stands)
      return [named(present.name), ", confirmed. ", status.votes.length > 1 && inFull(present, status)];
    return [named(present.name), ", predicted", this.#tag?.source === "predicted" && `, ${percent(this.#tag.score)}`];
  }
}
