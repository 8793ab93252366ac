// Ways into a view from the others.

import { currentParameters, navigate } from "./router.js";

/** Search by a picture of the index, or by a file that has a `key`, under the same filters. */
export function searchLike({ id, key, name }, box = null) {
  // A picture's `version` stays out: the browser writes history entries to disk, where it would outlast an erasure.
  navigate("search", { ...(key ? { file: { key, name } } : { like: id }), box, where: currentParameters().where });
}
