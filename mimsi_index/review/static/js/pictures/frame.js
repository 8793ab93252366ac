// Pictures on the page. They are fetched, not linked, so that the token travels in a header.

import { fetchFile } from "../server/api.js";
import { fill, h, icon } from "../ui/dom.js";
import { inTurn } from "./queue.js";
import { thumbnails } from "./vault.js";

const THUMBNAIL_SIDE = 360; // a 12-megapixel JPEG can be decoded at an eighth of its size for this
const LARGE_SIDE = 1500;

/** A frame that fits the whole picture, with an outline that `outline` moves. */
export class Frame {
  /** Whether it shows its picture, or the reason why it cannot. */
  isReady = false;

  constructor(label) {
    this.image = h("img", { alt: label, draggable: "false", decoding: "async" });
    this.mark = h("span.outline", { hidden: true });
    this.picture = h("span.picture", { hidden: true }, this.image, this.mark);
    this.element = h("span.frame", {}, this.picture);
  }

  async showThumbnail({ id, version }) {
    try {
      const kept = await thumbnails.recall(version);
      const blob =
        kept ?? (await inTurn(this.element, () => fetchFile("thumbnail", { ref: id, side: THUMBNAIL_SIDE })));
      if (!kept) thumbnails.keep(version, blob);
      if (!this.image.src) await this.show(blob);
    } catch (error) {
      this.#fail(error, () => this.showThumbnail({ id, version }));
    }
  }

  async show(blob) {
    const address = (this.image.src = URL.createObjectURL(blob));
    await new Promise((resolve) => (this.image.onload = this.image.onerror = resolve));
    URL.revokeObjectURL(address);
    if (!this.image.naturalWidth) return this.#fail(new Error("The browser cannot show this format."));
    this.picture.style.setProperty("--ratio", this.image.naturalWidth / this.image.naturalHeight);
    this.picture.hidden = false;
    this.isReady = true;
    if (!this.picture.parentNode) fill(this.element, this.picture);
  }

  outline(box) {
    placeBox(this.mark, box);
  }

  #fail(error, retry) {
    if (!this.picture.hidden) return;
    this.isReady = true;
    const attributes = { title: error.message, ...(retry && { "data-retry": true, onretry: retry }) };
    fill(this.element, h("span.absent", attributes, icon("picture"), h("span", {}, error.message)));
  }
}

/** With `scene`, the whole scene that a tile was cut from. */
export const fetchLarge = (id, scene = false) => fetchFile("thumbnail", { ref: id, side: LARGE_SIDE, scene });

/** Lay an element over a box of its parent, or hide it. */
export function placeBox(element, box) {
  element.hidden = !box;
  if (box) element.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map((side) => `${100 * side}%`).join(" ");
}

/** Takes a picture from `describe`. */
export function thumbnail(picture) {
  const frame = new Frame(picture.name);
  frame.showThumbnail(picture);
  return frame;
}
