// Pictures on the page. They are fetched, not linked, so that the token travels in a header.

import { fetchPicture } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { keep, recall } from "./vault.js";

const AT_ONCE = 4; // a browser opens six connections, and answers must never wait behind thumbnails
const waiting = [];
let running = 0;

/** A frame that fits the whole picture, with an outline that `outline` moves. */
export class Frame {
  constructor(label) {
    this.image = h("img", { alt: label, draggable: "false", decoding: "async" });
    this.mark = h("span.outline", { hidden: true });
    this.picture = h("span.picture", { hidden: true }, this.image, this.mark);
    this.element = h("span.frame", {}, this.picture);
  }

  async showThumbnail({ id, secret }) {
    try {
      const kept = secret && (await recall(secret));
      const bytes = kept ?? (await inTurn(this.element, () => fetchPicture({ id })));
      if (secret && !kept) keep(secret, bytes);
      if (!this.image.src) await this.show(bytes);
    } catch (error) {
      this.fail(error);
    }
  }

  /** Takes the bytes of a picture, or a file. */
  async show(content) {
    URL.revokeObjectURL(this.image.src);
    this.image.src = URL.createObjectURL(new Blob([content]));
    await new Promise((resolve) => (this.image.onload = this.image.onerror = resolve));
    URL.revokeObjectURL(this.image.src);
    if (!this.image.naturalWidth) return this.fail(new Error("The browser cannot show this format."));
    this.picture.style.setProperty("--ratio", this.image.naturalWidth / this.image.naturalHeight);
    this.picture.hidden = false;
    if (!this.picture.parentNode) fill(this.element, this.picture);
  }

  fail(error) {
    if (!this.picture.hidden) return;
    fill(this.element, h("span.absent", { title: error.message }, icon("picture"), h("span", {}, error.message)));
  }

  outline(box) {
    placeBox(this.mark, box);
  }
}

/** Lay an element over a box of its parent, or hide it. */
export function placeBox(element, box) {
  element.hidden = !box;
  if (box) element.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map((side) => `${100 * side}%`).join(" ");
}

export function thumbnail(card) {
  const frame = new Frame(card.name);
  frame.showThumbnail(card);
  return frame;
}

function inTurn(element, job) {
  return new Promise((resolve, reject) => {
    waiting.push({ element, run: () => job().then(resolve, reject) });
    startNext();
  });
}

/** What is in sight goes first. What has left the page is dropped. */
function startNext() {
  waiting.splice(0, Infinity, ...waiting.filter(({ element }) => element.isConnected));
  while (running < AT_ONCE && waiting.length) {
    const [{ run }] = waiting.splice(
      Math.max(
        0,
        waiting.findIndex(({ element }) => inSight(element)),
      ),
      1,
    );
    running += 1;
    run().finally(() => {
      running -= 1;
      startNext();
    });
  }
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}
