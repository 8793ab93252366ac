// Ways into a view from the others.

import { pathParts } from "../state/images.js";
import { currentParameters, navigate } from "./router.js";

/** Search by a picture of the index, or by a file that has a `key`, under the same filters. */
export function searchLike({ id, key, name }, box = null) {
  // A picture's `version` stays out: the browser writes history entries to disk, where it would outlast an erasure.
  navigate("search", { ...(key ? { file: { key, name } } : { like: id }), box, where: currentParameters().where });
}

/** Every frame of one film, ranked by the words of the present search if there are any. */
export function searchFilm({ path }) {
  const where = [{ field: "$film", test: "is", value: pathParts(path).at(-1), paths: [path] }];
  navigate("search", { words: currentParameters().words, where });
}
