// Which view is shown. Its parameters live in the history entry's state, not in the address, so that Back and reload
// work while search words stay out of the browser's history list.
//
// A visit is {id, view, parameters}. An open picture adds an entry for the same visit, so that Back closes it.

import { index } from "../state/index.js";
import { outbox } from "../state/outbox.js";
import { randomKey } from "../tasks.js";
import { byId, fill, h } from "./dom.js";
import { command, emptyState, failedState } from "./widgets.js";

const MAX_PLACES = 20;

const latest = {}; // the last visit to each view
let views;
let visit;
let shown = new AbortController();
let overlay = null;
let goingBack = null;

/** `all` maps names to `async (parameters, signal) => content`. The first is the one that the page opens on. */
export async function startRouter(all) {
  views = all;
  history.scrollRestoration = "manual";
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const view = link.hash.slice(1);
      show(view === visit.view || !latest[view] ? newVisit(view, latest[view]?.parameters) : { ...latest[view] });
    });
  }
  visit = visitInHistory();
  addEventListener("popstate", onTraversal);
  if (history.state?.overlay) goBack();
  else restoreAddress();
  await render();
}

export const navigate = (view, parameters = latest[view]?.parameters) => show(newVisit(view, parameters));

/** Change the parameters of the view without drawing it again. */
export function remember(parameters) {
  visit.parameters = JSON.parse(JSON.stringify(parameters));
  restoreAddress();
}

export const currentParameters = () => visit.parameters;

/** Put back the address that a pasted link replaced. */
export function restoreAddress() {
  if (!goingBack) history.replaceState({ ...visit, overlay: Boolean(overlay) }, "", `#${visit.view}`);
}

/** Draw the view afresh, because what it was about has changed. */
export function redraw() {
  visit.id = randomKey();
  restoreAddress();
  return render();
}

/** Where a list was in this visit, if the user has come back to it, and a function that records it. */
export function place() {
  const { id } = visit;
  const read = () => JSON.parse(sessionStorage.getItem("mimsi-places")) ?? [];
  const keep = (value) => {
    const others = read().filter(([own]) => own !== id);
    sessionStorage.setItem("mimsi-places", JSON.stringify([...others, [id, value]].slice(-MAX_PLACES)));
  };
  return [new Map(read()).get(id), keep];
}

/** Show a modal dialog that Back closes. */
export async function showOverlay(dialog) {
  const replaced = overlay;
  overlay = dialog;
  replaced?.close();
  dialog.addEventListener("close", () => {
    if (overlay !== dialog) return;
    overlay = null;
    if (history.state?.overlay) goBack();
  });
  dialog.showModal();
  await goingBack;
  if (overlay === dialog && !history.state?.overlay) history.pushState({ ...visit, overlay: true }, "");
}

function newVisit(view, parameters = {}) {
  return { id: randomKey(), view, parameters: JSON.parse(JSON.stringify(parameters)) };
}

function visitInHistory() {
  const { id, view, parameters } = history.state ?? {};
  if (Object.hasOwn(views, view)) return { id, view, parameters };
  return newVisit(Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : Object.keys(views)[0]);
}

async function show(next) {
  leave();
  await goingBack;
  visit = next;
  history[history.state?.overlay ? "replaceState" : "pushState"](visit, "", `#${visit.view}`);
  return render();
}

function goBack() {
  goingBack ??= new Promise((resolve) => {
    addEventListener("popstate", resolve, { once: true });
    history.back();
  }).then(() => {
    goingBack = null;
    restoreAddress();
  });
}

function onTraversal() {
  // A pasted link with a new token is no change of view.
  if (goingBack || location.hash.includes("=")) return;
  if (history.state?.id === visit.id && history.state.overlay) goBack();
  else if (overlay && history.state?.id === visit.id) {
    overlay.close();
    overlay = null;
    restoreAddress();
  } else {
    visit = visitInHistory();
    render();
  }
}

/** From here on, nothing on the old view takes a click or a key. */
function leave() {
  shown.signal.dispatchEvent(new Event("leave"));
  shown.abort();
  byId("view").inert = true;
  overlay = null;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

async function render() {
  leave();
  const { signal } = (shown = new AbortController());
  latest[visit.view] = visit;
  for (const link of document.querySelectorAll("nav a"))
    link.setAttribute("aria-current", link.hash === `#${visit.view}` && "page");
  const content = await build(visit, signal).catch((error) => failedState(error, render));
  if (signal.aborted) return;
  fill(byId("view"), content).inert = false;
  scrollTo(0, 0);
  signal.dispatchEvent(new Event("shown"));
}

async function build({ view, parameters }, signal) {
  await outbox.settled();
  await index.sync();
  signal.throwIfAborted();
  if (index.error) throw index.error;
  if (index.images || view === "history") return views[view](parameters, signal);
  index.follow(() => void (index.images && redraw()), signal);
  return emptyState(
    "picture",
    "This index has no pictures yet",
    h("p", {}, "Add a folder of them in a terminal. They appear here as they arrive."),
    command("mimsi add INDEX FOLDER"),
  );
}
