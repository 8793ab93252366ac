// Saving tags, answers and concepts as files.

import { fetchFile, server } from "../server/api.js";
import { outbox } from "../state/outbox.js";
import { askForm } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";

const KEPT_MILLISECONDS = 60_000;

const FILES = [
  {
    route: "export_tags",
    fields: { format: "csv" },
    name: "tags.csv",
    title: "Tags",
    text: "A table of each picture's tags and classes.",
  },
  {
    route: "export_xmp",
    name: "sidecars.zip",
    title: "Tags as XMP sidecars",
    text: "For photo managers.",
    writes: true,
  },
  {
    route: "export_answers",
    fields: { format: "csv" },
    name: "answers.csv",
    title: "Answers",
    text: "A training set of every yes and no.",
  },
  {
    route: "export_concepts",
    name: "concepts.tagger",
    title: "Concepts",
    text: "What was taught, for a Tagger or another index.",
  },
  { route: "export", name: "index.zip", title: "The whole index", text: "All but the pictures, private searches too." },
];

export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MILLISECONDS);
}

export async function download(route, fields, name) {
  await outbox.settled();
  saveFile(await fetchFile(route, fields), name);
}

export function askDownload() {
  const files = FILES.filter(({ writes }) => !(writes && server.readonly));
  const fields = files.map(({ title, text }, value) =>
    h(
      "label.option",
      {},
      h("input", { type: "radio", name: "file", value, checked: value === 0 }),
      h("span", {}, h("strong", {}, title), h("span.quiet", {}, text)),
    ),
  );
  const submit = ({ file }) =>
    download(files[file].route, files[file].fields ?? {}, `${server.name}-${files[file].name}`);
  return askForm({
    title: "Download",
    explanation: "A class map has its own button, under Map.",
    fields,
    action: "Download",
    submit,
  });
}
