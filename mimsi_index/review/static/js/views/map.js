// The classes of a tiled scene, drawn over the scene.

import { call, fetchPicture } from "../api.js";
import { Detail } from "../detail.js";
import { fill, h, named, percent } from "../dom.js";
import { toast } from "../notices.js";
import { outbox } from "../outbox.js";
import { placeBox } from "../pictures.js";
import { navigate, remember } from "../router.js";
import { command, emptyState, select, swatch } from "../widgets.js";
import { chosenSet, noSets, setChoice } from "./classes.js";

export async function mapView(chosen, signal) {
  const scenes = await call("scenes");
  if (!scenes.length) return noScenes();
  const set = chosenSet(chosen.set)?.name;
  if (!set) return noSets();
  const scene = (scenes.find((own) => own.key === chosen.scene) ?? scenes[0]).key;
  const shown = { opacity: 0.6, doubt: false, ...chosen, set, scene };
  let map = await call("map", { set, scene });

  const [canvas, legend, pointed] = [
    h("canvas"),
    h("ul.legend"),
    h("p.quiet", {}, "Click a tile to see it and correct its class."),
  ];
  const picture = h("img", { alt: "", hidden: true });
  const surface = h(
    "div.scene",
    { tabindex: 0, role: "application", "aria-label": "Class map. Arrow keys choose a tile, Enter opens it." },
    picture,
    canvas,
  );
  const draw = () => {
    paint(canvas, map, shown);
    surface.style.setProperty("--ratio", map.width / map.height);
    fill(legend, legendItems(map, set));
  };
  const adjust = (changes) => {
    remember(Object.assign(shown, changes));
    paint(canvas, map, shown);
  };
  const showScene = (bytes) => {
    picture.addEventListener("load", () => URL.revokeObjectURL(picture.src));
    Object.assign(picture, { src: URL.createObjectURL(new Blob([bytes])), hidden: false });
  };
  const failed = (error) => toast(error.message);
  fetchPicture({ id: map.tile, size: "scene" }).then(showScene, failed);
  const reload = async () => {
    map = await call("map", { set, scene });
    draw();
  };
  outbox.addEventListener("saved", () => reload().catch(failed), { signal });
  const open = (x, y) => call("tile", { scene, x, y }).then(([card]) => card && new Detail(card), failed);
  pickCells(surface, () => map, pointed, open);
  draw();

  const slider = {
    type: "range",
    min: 0,
    max: 1,
    step: 0.05,
    value: shown.opacity,
    oninput: ({ target }) => adjust({ opacity: target.value }),
  };
  const doubt = { type: "checkbox", checked: shown.doubt, onchange: ({ target }) => adjust({ doubt: target.checked }) };
  const side = h(
    "aside.side.stack",
    {},
    setChoice(set, (other) => navigate("map", { ...shown, set: other })),
    select(
      "Scene",
      scenes.map((own) => [own.key, own.name]),
      scene,
      (other) => navigate("map", { ...shown, scene: other }),
    ),
    legend,
    h("label.row", {}, "Opacity", h("input", slider)),
    h("label.row", {}, h("input", doubt), "Fade where unsure"),
  );
  pointed.role = "status";
  return h("div.split", {}, side, h("div.stack", {}, surface, pointed));
}

/** One canvas pixel a cell. The last cells may reach past the scene, and are clipped. */
function paint(canvas, { classes, confidence, colors, columns, cell, width, height }, { opacity, doubt }) {
  const pixels = new ImageData(columns, classes.length / columns);
  classes.forEach(
    (value, place) =>
      value && pixels.data.set([...colors[value - 1], doubt ? 2.55 * confidence[place] : 255], 4 * place),
  );
  Object.assign(canvas, { width: pixels.width, height: pixels.height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  Object.assign(canvas.style, {
    opacity,
    width: `${(100 * pixels.width * cell) / width}%`,
    height: `${(100 * pixels.height * cell) / height}%`,
  });
}

function legendItems({ names, colors, classes }, set) {
  const counts = [0, ...names.map(() => 0)];
  for (const value of classes) counts[value] += 1;
  return names.map((name, place) => {
    const share = percent(counts[place + 1] / (classes.length - counts[0] || 1));
    const review = { title: "Review its doubtful members", onclick: () => navigate("classes", { set, name }) };
    return h(
      "li",
      {},
      h("button.plain", review, swatch(colors[place]), h("span.name", {}, named(name)), h("span.count", {}, share)),
    );
  });
}

/** The pointer or the arrow keys mark a cell; a click or Enter opens the tile there. */
function pickCells(surface, currentMap, caption, open) {
  const marker = surface.appendChild(h("span.outline", { hidden: true }));
  let [column, row] = [0, 0];
  function mark(x, y) {
    const { width, height, cell, columns, classes, confidence, names } = currentMap();
    [column, row] = [Math.min(columns - 1, Math.max(0, x)), Math.min(classes.length / columns - 1, Math.max(0, y))];
    placeBox(
      marker,
      [column / width, row / height, (column + 1) / width, (row + 1) / height].map((side) => side * cell),
    );
    const place = row * columns + column;
    fill(caption, classes[place] ? [named(names[classes[place] - 1]), `, ${confidence[place]}% sure`] : "No class");
  }
  function point(event) {
    const { left, top, width } = surface.getBoundingClientRect();
    const cells = currentMap().width / currentMap().cell / width;
    mark(Math.floor((event.clientX - left) * cells), Math.floor((event.clientY - top) * cells));
  }
  function openMarked() {
    const { width, height, cell } = currentMap();
    const middle = (place, length) => Math.min(length - 1, Math.floor((place + 0.5) * cell));
    open(middle(column, width), middle(row, height));
  }
  surface.addEventListener("pointermove", point);
  surface.addEventListener("click", (event) => {
    point(event);
    openMarked();
  });
  surface.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (event.key === "Enter") openMarked();
    if (!step) return;
    event.preventDefault();
    mark(column + step[0], row + step[1]);
  });
}

function noScenes() {
  return emptyState(
    "map",
    "No tiled scenes",
    h(
      "p",
      {},
      "Add a large picture, such as a satellite scene, as tiles. Once a cluster set sorts them, their classes are drawn here as a map.",
    ),
    command("mimsi add INDEX scene.tif --tile 64"),
  );
}
