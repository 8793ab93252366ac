// Starts the page.

import { acceptFiles } from "./pictures/drop.js";
import { thumbnails } from "./pictures/vault.js";
import { call, server } from "./server/api.js";
import { adoptToken, onNewToken } from "./server/token.js";
import { startActions } from "./state/actions.js";
import { index } from "./state/index.js";
import { outbox } from "./state/outbox.js";
import { ignoreSecondClicks } from "./ui/clicks.js";
import { closeMenusOnLeaving } from "./ui/dialogs.js";
import { byId, counted, fill, h } from "./ui/dom.js";
import { onKey, undo } from "./ui/keys.js";
import { restoreTheme, switchTheme } from "./ui/preferences.js";
import { restoreAddress, startRouter } from "./ui/router.js";
import { notSaved, showSaving } from "./ui/saving.js";
import { banner, emptyState, failedState } from "./ui/widgets.js";
import { classesView } from "./views/classes.js";
import { askDownload } from "./views/downloads.js";
import { exploreView } from "./views/explore.js";
import { historyView } from "./views/history.js";
import { mapView } from "./views/map.js";
import { searchView } from "./views/search.js";
import { teachView } from "./views/teach.js";

const VIEWS = {
  explore: exploreView,
  search: searchView,
  teach: teachView,
  classes: classesView,
  map: mapView,
  history: historyView,
};

async function start() {
  await adoptToken();
  await index.start();
  startActions();
  showSaving();
  outbox.start();
  showIndex();
  byId("undo").addEventListener("click", undo);
  byId("download").addEventListener("click", askDownload);
  addEventListener("keydown", onKey);
  acceptFiles();
  onNewToken(() => {
    restoreAddress();
    index.reconnect();
  });
  index.addEventListener("reconnected", () => {
    for (const failed of document.querySelectorAll("[data-retry]")) failed.dispatchEvent(new Event("retry"));
  });
  await startRouter(VIEWS);
  call("warm").catch(() => {}); // whatever fails here fails again in the search that needs it, and is shown there
  setTimeout(() => thumbnails.trim(), 10_000);
}

function showIndex() {
  document.title = `${server.name} · mimsi`;
  fill(byId("index-name"), server.name);
  const facts = () => [counted(index.images, "picture"), server.user].filter(Boolean).join(" · ");
  index.watch(facts, (text) => fill(byId("index-facts"), text));
}

function showFailure(error) {
  const state =
    error.status === 401
      ? emptyState("alert", "This page needs its link", h("p", { role: "alert" }, error.message))
      : failedState(error, () => location.reload());
  const remedy = `This browser keeps them, and saves them when you open the server's link at ${location.host}.`;
  if (outbox.held.length) state.append(banner("alert", [h("strong", {}, notSaved(outbox.held), ". "), remedy]));
  fill(byId("view"), state);
  onNewToken(() => {
    outbox.held = []; // the reload is what saves them, so it needs no warning
    location.reload();
  });
}

restoreTheme();
ignoreSecondClicks();
closeMenusOnLeaving();
byId("switch-theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", () => byId("help").showModal());
start().catch(showFailure);
