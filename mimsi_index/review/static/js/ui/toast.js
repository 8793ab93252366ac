// Passing remarks.

import { byId, fill } from "./dom.js";

const MILLISECONDS = 5000;
const notices = byId("notices");
const remark = byId("toast");
let timer;

export function toast(...content) {
  fill(remark, content);
  clearTimeout(timer);
  timer = setTimeout(() => fill(remark), MILLISECONDS);
}

/** A modal dialog makes everything outside it inert, so the notices go with it. */
export function showNoticesIn(element) {
  element.append(notices);
}
