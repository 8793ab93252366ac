// Starts the page.

import { call, index, refreshIndex } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { acceptFiles } from "./drop.js";
import { onKey, undo } from "./keys.js";
import { showSaving } from "./notices.js";
import { outbox } from "./outbox.js";
import { restoreTheme, switchTheme } from "./preferences.js";
import { restoreAddress, startRouter } from "./router.js";
import { adoptToken, onNewToken } from "./token.js";
import { trim } from "./vault.js";
import { classesView } from "./views/classes.js";
import { historyView } from "./views/history.js";
import { mapView } from "./views/map.js";
import { searchView } from "./views/search.js";
import { teachView } from "./views/teach.js";
import { emptyState, failedState } from "./widgets.js";

async function start() {
  await adoptToken();
  await refreshIndex();
  document.title = `${index.name} · mimsi`;
  outbox.addEventListener("change", showSaving);
  outbox.restore();
  byId("undo").addEventListener("click", undo);
  addEventListener("keydown", onKey);
  acceptFiles();
  onNewToken(() => {
    restoreAddress();
    outbox.retry();
    document.querySelector("[data-retry]")?.click();
  });
  await startRouter({ search: searchView, teach: teachView, classes: classesView, map: mapView, history: historyView });
  call("warm").catch(() => {}); // whatever fails here fails again in the search that needs it, and is shown there
  setTimeout(trim, 10_000);
}

restoreTheme();
byId("switch-theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", () => byId("help").showModal());
start().catch((error) => {
  const locked = emptyState("alert", "This page needs its link", h("p", { role: "alert" }, error.message));
  fill(byId("view"), error.status === 401 ? locked : failedState(error, () => location.reload()));
  onNewToken(() => location.reload());
});
