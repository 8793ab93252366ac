// The token arrives in the address's fragment, which no request or Referer carries. It is kept in localStorage, which
// belongs to one port; a cookie would be sent to every other server on this machine.

const KEY = "mimsi-token";

export const token = () => localStorage.getItem(KEY) ?? "";

/** Trade the link's code for the token, so an old link cannot replace a good one. Resolves to false without one. */
export async function adoptToken(link = location.href) {
  const given = new URLSearchParams(new URL(link).hash.slice(1));
  if (!given.has("token")) return false;
  history.replaceState(null, "", `#${given.get("view") ?? ""}`);
  const response = await fetch("token", { method: "POST", body: given }).catch(() => null);
  if (response?.ok) localStorage.setItem(KEY, (await response.json()).token);
  return true;
}

/** After a restart of the server, its new link may be opened in this tab or in any other. */
export function onNewToken(callback) {
  addEventListener("storage", (event) => event.key === KEY && callback());
  addEventListener("hashchange", async (event) => (await adoptToken(event.newURL)) && callback());
}
