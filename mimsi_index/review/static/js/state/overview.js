// Topics, duplicates and outliers. They take long to find, so each is read once for a given number of pictures.

import { call } from "../server/api.js";
import { index } from "./index.js";

const OUTLIERS = 200;

function remembered(route, fields) {
  let [images, reply] = [null, null];
  return () => {
    if (images !== index.images) {
      [images, reply] = [index.images, call(route, fields)];
      reply.catch(() => (images = null));
    }
    return reply;
  };
}

export const readTopics = remembered("topics");
export const readDuplicates = remembered("duplicates");
export const readOutliers = remembered("outliers", { k: OUTLIERS });
