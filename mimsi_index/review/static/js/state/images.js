// What the index knows of an image besides its answers, and the name that the page gives it.

import { BATCH, call } from "../server/api.js";
import { inParts } from "../tasks.js";

/** Seconds from the start of its film. */
export const frameTime = ({ metadata }) => metadata?.["frame.time"];

export const isFrame = (picture) => typeof frameTime(picture) === "number" && picture.paths.length > 0;

/** Takes hits, or anything else with an `id`, and adds the image's fields. Those that are gone are left out. */
export async function describe(hits) {
  const ids = [...new Set(hits.map((hit) => hit.id))];
  const images = await inParts(ids, BATCH, (refs) => call("images", { refs }, { reviver: keepLargeNumbers }));
  const byId = new Map(images.map((image) => [image.id, image]));
  return hits.filter((hit) => byId.has(hit.id)).map((hit) => withName({ ...hit, ...byId.get(hit.id) }));
}

export const describeIds = (ids) => describe(ids.map((id) => ({ id })));

export const pathParts = (path) => path.split(/[\\/]/).filter(Boolean);

/** For each path, the shortest ending that no other has. */
export function distinctNames(paths) {
  const ending = (path, length) => pathParts(path).slice(-length).join("/");
  return paths.map((path) => {
    const isShared = (length) =>
      paths.some((other) => other !== path && ending(other, length) === ending(path, length));
    let length = 1;
    while (length < pathParts(path).length && isShared(length)) length += 1;
    return ending(path, length);
  });
}

/** Seconds as 1:05, or 1:01:05. */
export const clockTime = (seconds) =>
  new Date(1000 * seconds)
    .toISOString()
    .slice(11, 19)
    .replace(/^(00:)?0?/, "");

function withName(picture) {
  const path = picture.path ?? picture.paths[0];

  const place = picture.window
    ? picture.window.slice(0, 2).join(", ")
    : isFrame(picture) && clockTime(frameTime(picture));
  const file = path ? pathParts(path).at(-1) : picture.id;
  return { ...picture, path, name: place ? `${file} at ${place}` : file };
}

/** JavaScript would round a 64-bit number. */
function keepLargeNumbers(_, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}
