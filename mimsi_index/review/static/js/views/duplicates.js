// Groups of versions of one picture, to go through and thin out.

import { Detail } from "../detail/detail.js";
import { thumbnail } from "../pictures/frame.js";
import { server } from "../server/api.js";
import { describe, distinctNames } from "../state/images.js";
import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { readDuplicates } from "../state/overview.js";
import { askForm, refusalOf } from "../ui/dialogs.js";
import { counted, fill, h, icon } from "../ui/dom.js";
import { emptyState, filler } from "../ui/widgets.js";
import { saveFile } from "./downloads.js";

const PAGE = 20;

export function duplicateGroups(toolbar, signal) {
  const element = h(
    "section.stack",
    {},
    h("p.loading.grid-end", {}, "Comparing the pictures. The first time takes longest…"),
  );
  const tools = toolbar.appendChild(h("span.hints.row"));
  let count = PAGE;

  async function read() {
    const found = await readDuplicates();
    return { found, shown: await Promise.all(found.slice(0, count).map(describe)) };
  }

  function draw({ found, shown }) {
    const list = () =>
      JSON.stringify(
        found.map((group) => group.map(({ id, path }) => ({ id, path }))),
        null,
        1,
      );
    const save = { onclick: () => saveFile(new Blob([list()]), `${server.name}-duplicates.json`) };
    fill(
      tools,
      found.length > 0 && [
        counted(found.length, "group"),
        h("button.plain", save, icon("download"), "Download the list"),
      ],
    );
    if (!found.length)
      return emptyState("yes", "No duplicates", h("p", {}, "No picture is a copy or an edit of another."));
    const more = () => {
      count += PAGE;
      reload();
    };
    return [shown.map(groupRow), found.length > count && h("button", { onclick: more }, "Show more")];
  }

  const reload = filler(element, read, draw);
  index.watch(() => index.images, reload, signal);
  return element;
}

function groupRow(pictures) {
  const names = distinctNames(pictures.map(({ path, id }) => path ?? id));
  const figure = (picture, position) => {
    const others = [...new Set(pictures.map(({ id }) => id))].filter((id) => id !== picture.id);
    const [width, height] = [picture.metadata["photo.width"], picture.metadata["photo.height"]];
    const isCopy = pictures.findIndex(({ id }) => id === picture.id) < position;
    const remark = isCopy ? "The same bytes as an earlier one" : width && `${width} × ${height}`;
    const keep = { "aria-label": `Keep only ${names[position]}`, onclick: () => askToRemove(others, names[position]) };
    const open = { "aria-label": `Open ${names[position]}`, onclick: () => new Detail(picture) };
    const caption = h(
      "div",
      {},
      h("bdi.name", { title: picture.path }, names[position]),
      h("span.score.name", {}, remark),
    );
    return h(
      "li.card",
      {},
      h("button.open", open, thumbnail(picture).element),
      h("footer", {}, caption, others.length > 0 && !isCopy && !server.readonly && h("button", keep, "Keep")),
    );
  };
  return h("ol.grid.group", { "aria-label": `Versions of ${names[0]}` }, pictures.map(figure));
}

function askToRemove(refs, kept) {
  const which = counted(refs.length, "other version");
  return askForm({
    title: `Keep only “${kept}”?`,
    explanation: [
      `This takes ${which} out of the index. No file is deleted, and the answers go on teaching. `,
      "There is no undo, but adding the files again brings them back.",
    ],
    action: "Remove from the index",
    submit: () => refusalOf(outbox.add("remove", { refs }, { title: `the removal of ${which}` })),
  });
}
