// The classes of a tiled scene, drawn over the scene.

import { Detail } from "../detail/detail.js";
import { fetchLarge } from "../pictures/frame.js";
import { call } from "../server/api.js";
import { describeIds, distinctNames } from "../state/images.js";
import { index } from "../state/index.js";
import { Class } from "../state/subjects.js";
import { serial } from "../tasks.js";
import { menu } from "../ui/dialogs.js";
import { h, percent } from "../ui/dom.js";
import { navigate, remember } from "../ui/router.js";
import { toast } from "../ui/toast.js";
import { command, emptyState, fillSideList, select, sidePanel } from "../ui/widgets.js";
import { ClassMap } from "./class-map.js";
import { download } from "./downloads.js";
import { chosenSet, noSets, setChoice } from "./sets.js";

export async function mapView(chosen, signal) {
  const scenes = await call("scenes");
  if (!scenes.length) return noScenes();
  const set = chosenSet(chosen.set, signal)?.id;
  if (!set) return noSets();
  const scene = scenes.includes(chosen.scene) ? chosen.scene : scenes[0];
  const shown = { opacity: 0.6, doubt: false, ...chosen, set, scene };
  const fields = { cluster_set: set, scene };
  const failed = (error) => signal.aborted || toast(error.message);

  async function openTile(x, y) {
    const [tile] = await describeIds((await call("tiles_at", { scene, x, y })).slice(0, 1));
    if (!tile) return;
    const [name] = await call("clusters/assign", { cluster_set: set, refs: [tile.id] });
    const subject = name === null ? new Class(set, index.set(set).classes[0].id) : Class.named(set, name);
    if (!signal.aborted) new Detail(tile, { subject });
  }

  const [[tile], size] = await Promise.all([
    call("ids", { where: { $scene: scene }, limit: 1 }),
    call("scene_size", { scene }),
  ]);
  const map = new ClassMap(size, shown, (x, y) => openTile(x, y).catch(failed));
  const legend = h("ul.legend");
  const reload = serial(async () => {
    const raster = await call("clusters/raster", fields);
    map.draw(raster);
    fillSideList(legend, legendItems(raster, set));
  });
  index.follow(reload, signal);
  await reload();
  const showScene = () => fetchLarge(tile, true).then((blob) => map.showScene(blob), failed);
  index.addEventListener("reconnected", showScene, { signal });
  showScene();

  const adjust = (changes) => {
    remember(Object.assign(shown, changes));
    map.draw();
  };
  const slider = {
    type: "range",
    min: 0,
    max: 1,
    step: 0.05,
    value: shown.opacity,
    oninput: ({ target }) => adjust({ opacity: target.value }),
  };
  const doubt = { type: "checkbox", checked: shown.doubt, onchange: ({ target }) => adjust({ doubt: target.checked }) };
  const names = distinctNames(scenes);
  const save = (format) => () =>
    download("clusters/export_map", { ...fields, format }, `${index.set(set).name}.${format}`).catch(failed);
  const side = sidePanel(
    "Map",
    signal,
    setChoice(set, (other) => navigate("map", { ...shown, set: other }), signal),
    select(
      "Scene",
      scenes.map((path, position) => [path, names[position]]),
      scene,
      (other) => navigate("map", { ...shown, scene: other }),
    ),
    legend,
    h("label.row", {}, "Opacity", h("input", slider)),
    h("label.row", {}, h("input", doubt), "Fade where unsure"),
    menu("download", "Download the map", [
      ["PNG with a legend", save("png")],
      ["GeoTIFF", save("tif")],
    ]),
  );
  return h("div.split", {}, side, map.element);
}

function legendItems({ names, colors, classes }, set) {
  const counts = [0, ...names.map(() => 0)];
  for (const row of classes) for (const value of row) counts[value] += 1;
  const classified = classes.length * classes[0].length - counts[0];
  return names.map((name, position) => ({
    name,
    color: `rgb(${colors[position]})`,
    count: percent(counts[position + 1] / (classified || 1)),
    onclick: () => navigate("classes", { set, class: Class.named(set, name).id }),
  }));
}

function noScenes() {
  const how = "Add a large picture, such as a satellite scene, as tiles.";
  const sequel = "Once a cluster set sorts them, their classes are drawn here as a map.";
  return emptyState(
    "map",
    "No tiled scenes",
    h("p", {}, `${how} ${sequel}`),
    command("mimsi add INDEX scene.tif --tile 64"),
  );
}
