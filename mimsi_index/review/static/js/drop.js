// Searching by a picture that is dropped on the page, pasted or chosen.

import { index } from "./api.js";
import { toast } from "./notices.js";
import { searchLike } from "./router.js";

const MAX_REMEMBERED = 5;

// A history entry cannot hold a file, so it holds the file's key.
const files = new Map();

/** {name, file, key}, or nothing after a reload. */
export const droppedFile = (key) => files.get(key);

export async function searchByFile(chosen) {
  if (!index.encodes) return toast("This index holds vectors from another program, so it cannot look at a file.");
  if (chosen.size > index.maxUpload) return toast(`A picture may take ${index.maxUpload >> 20} MB at most.`);
  try {
    // Reading it now turns a dropped folder into one sentence, and keeps the search alive if the file is moved.
    const key = crypto.randomUUID();
    files.set(key, { key, name: chosen.name, file: new Blob([await chosen.arrayBuffer()]) });
    if (files.size > MAX_REMEMBERED) files.delete(files.keys().next().value);
    searchLike({ key });
  } catch {
    toast(`${chosen.name} cannot be read. Choose one picture file.`);
  }
}

export function acceptFiles() {
  const over = (shown) => document.body.classList.toggle("dropping", shown);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    over(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || over(false));
  const take = (event) => {
    const [file] = (event.dataTransfer ?? event.clipboardData).files;
    over(false);
    if (!file) return;
    event.preventDefault();
    searchByFile(file);
  };
  addEventListener("drop", take);
  addEventListener("paste", take);
}
