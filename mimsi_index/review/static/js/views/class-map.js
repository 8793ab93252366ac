// A class raster over its scene. The pointer or the arrow keys mark a cell; a click or Enter opens the tile there.

import { placeBox } from "../pictures/frame.js";
import { fill, h, named, percent } from "../ui/dom.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class ClassMap {
  #raster;
  #marked = null; // [column, row]
  #picture = h("img", { alt: "", hidden: true });
  #canvas = h("canvas");
  #marker = h("span.outline", { hidden: true });
  #caption = h("p.quiet", { role: "status" }, "Click a tile to see it and correct its class.");

  /** `look` has the `opacity` and `doubt` to draw with. `open` takes a pixel of the scene. */
  constructor([width, height], look, open) {
    Object.assign(this, { width, height, look, open });
    const attributes = {
      tabindex: 0,
      role: "application",
      "aria-label": "Class map. Arrow keys choose a tile, Enter opens it.",
      onpointermove: (event) => this.#point(event),
      onclick: (event) => {
        this.#point(event);
        if (event.detail < 2) this.#openMarked();
      },
      onkeydown: (event) => this.#onKey(event),
    };
    this.surface = h("div.scene", attributes, this.#picture, this.#canvas, this.#marker);
    this.surface.style.setProperty("--ratio", width / height);
    this.element = h("div.stack", {}, this.surface, this.#caption);
  }

  showScene(blob) {
    const address = URL.createObjectURL(blob);
    Object.assign(this.#picture, { src: address, hidden: false, onload: () => URL.revokeObjectURL(address) });
  }

  /** One canvas pixel a cell. The last cells may reach past the scene, and are clipped. */
  draw(raster = this.#raster) {
    const { classes, confidence, colors, cell } = (this.#raster = raster);
    const pixels = new ImageData(classes[0].length, classes.length);
    for (const [row, values] of classes.entries())
      for (const [column, value] of values.entries()) {
        const alpha = 255 * (this.look.doubt ? confidence[row][column] : 1);
        if (value) pixels.data.set([...colors[value - 1], alpha], 4 * (row * pixels.width + column));
      }
    Object.assign(this.#canvas, { width: pixels.width, height: pixels.height });
    this.#canvas.getContext("2d").putImageData(pixels, 0, 0);
    Object.assign(this.#canvas.style, {
      opacity: this.look.opacity,
      width: `${(100 * pixels.width * cell) / this.width}%`,
      height: `${(100 * pixels.height * cell) / this.height}%`,
    });
    if (this.#marked) this.#mark(...this.#marked);
  }

  #mark(x, y) {
    const { cell, classes, confidence, names } = this.#raster;
    const clamp = (value, count) => Math.min(count - 1, Math.max(0, value));
    const [column, row] = (this.#marked = [clamp(x, classes[0].length), clamp(y, classes.length)]);
    const sides = [column / this.width, row / this.height, (column + 1) / this.width, (row + 1) / this.height];
    placeBox(
      this.#marker,
      sides.map((side) => side * cell),
    );
    const value = classes[row][column];
    fill(this.#caption, value ? [named(names[value - 1]), `, ${percent(confidence[row][column])} sure`] : "No class");
  }

  #point(event) {
    const { left, top, width } = this.surface.getBoundingClientRect();
    const cells = this.width / this.#raster.cell / width;
    this.#mark(Math.floor((event.clientX - left) * cells), Math.floor((event.clientY - top) * cells));
  }

  /** The raster judges a cell by this same pixel, so a correction of the tile there decides the cell. */
  #openMarked() {
    const { cell } = this.#raster;
    const middle = (position, length) => Math.min(length - 1, position * cell + Math.floor(cell / 2));
    const [column, row] = this.#marked ?? [0, 0];
    this.open(middle(column, this.width), middle(row, this.height));
  }

  #onKey(event) {
    if (event.key === "Enter") this.#openMarked();
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const [column, row] = this.#marked ?? [0, 0];
    this.#mark(column + step[0], row + step[1]);
  }
}
