// Searching by a picture that is dropped on the page, pasted or chosen.

import { server } from "../server/api.js";
import { index } from "../state/index.js";
import { randomKey } from "../tasks.js";
import { searchLike } from "../ui/links.js";
import { toast } from "../ui/toast.js";
import { searchFiles } from "./vault.js";

let latest = null;

const secretName = (key) => `mimsi-file:${key}`;

/** The content of a file that was searched by, or nothing if the browser has not kept it. */
export async function searchedFile(key) {
  if (latest?.key === key) return latest.blob;
  const secret = sessionStorage.getItem(secretName(key));
  return secret && searchFiles.recall(secret);
}

/** The form in which a request carries a picture. */
export function asUpload(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ picture: reader.result.slice(reader.result.indexOf(",") + 1) });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

export async function searchByFile(chosen) {
  const limit = server.limits.upload_bytes;
  if (!index.readsFiles) return toast("This index holds vectors from another program, so it cannot look at a file.");
  if (chosen.size > limit) return toast(`A picture may take ${limit >> 20} MB at most.`);
  try {
    // Reading it now turns a dropped folder into one sentence, and keeps the search alive if the file is moved.
    latest = { key: randomKey(), blob: new Blob([await chosen.arrayBuffer()]) };
  } catch {
    return toast(`${chosen.name} cannot be read. Choose one picture file.`);
  }
  const [{ key, blob }, secret] = [latest, randomKey()];
  sessionStorage.setItem(secretName(key), secret);
  await searchFiles.keep(secret, blob);
  searchFiles.trim();
  searchLike({ key, name: chosen.name });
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
