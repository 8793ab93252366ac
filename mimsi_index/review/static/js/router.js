// Which view is shown. Its parameters live in the history entry's state, not in the address, so that Back and reload
// work while search words stay out of the browser's history list.

import { index, refreshIndex } from "./api.js";
import { byId, counted, fill, h } from "./dom.js";
import { outbox } from "./outbox.js";
import { command, emptyState, failedState } from "./widgets.js";

const latest = {};
let views;
let shown = new AbortController();

/** `all` maps names to `async (parameters, signal) => content`. */
export function startRouter(all) {
  views = all;
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      navigate(link.hash.slice(1));
    });
  }
  // A pasted link with a new token is no change of view.
  addEventListener("popstate", () => location.hash.includes("=") || render());
  return render();
}

/** Without parameters, a view comes back as it was left. */
export function navigate(view, parameters = latest[view] ?? {}) {
  history.pushState(parameters, "", `#${view}`);
  return render();
}

/** Search by a card's picture or a `droppedFile`, under the same filters. */
export function searchLike({ id, name, key }, box = null) {
  // A card's `secret` stays out: the browser writes history entries to disk, where it would outlast an erasure.
  navigate("search", { ...(key ? { file: key } : { like: { id, name } }), box, where: history.state?.where });
}

/** Change the parameters of the view without drawing it again. */
export function remember(parameters, view = currentView()) {
  history.replaceState((latest[view] = parameters), "", `#${view}`);
}

/** Put back the address that a pasted link replaced. */
export function restoreAddress() {
  const view = document.querySelector("nav [aria-current=page]").hash.slice(1);
  remember(latest[view], view);
}

function currentView() {
  return Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "search";
}

export async function render() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const view = currentView();
  latest[view] = history.state ?? {};
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  const content = await build(view, signal).catch((error) => failedState(error, render));
  if (signal.aborted) return;
  fill(byId("view"), content);
  scrollTo(0, 0);
  signal.dispatchEvent(new Event("shown"));
}

async function build(view, signal) {
  await outbox.settled();
  await refreshIndex();
  signal.throwIfAborted();
  fill(byId("index-name"), index.name);
  fill(byId("index-facts"), counted(index.images, "picture"), index.user && ` · ${index.user}`);
  if (index.images || view === "history") return views[view](latest[view], signal);
  return emptyState(
    "picture",
    "This index has no pictures yet",
    h("p", {}, "Add a folder of them in a terminal. The server can keep running."),
    command("mimsi add INDEX FOLDER"),
    h("button", { onclick: render }, "Look again"),
  );
}
