// Forms in small dialogs, and menus.

import { outbox } from "../state/outbox.js";
import { fill, h, icon } from "./dom.js";

/** A labelled text field of a form. */
export function field(label, name, attributes = {}) {
  const input = h("input", { name, required: true, pattern: ".*\\S.*", autocomplete: "off", ...attributes });
  return labelled(label, input);
}

export const labelled = (label, control) => h("label.field", {}, h("span.quiet", {}, label), control);

/**
 * Ask for the values of some fields. Resolves to them, or to null if the user cancels.
 * `submit` gets the trimmed values first. If it resolves to a message, the form shows that and stays open.
 */
export function askForm({ title, explanation, fields, action, submit = () => null }) {
  const problem = h("p.problem", { role: "alert" });
  const button = h("button.primary", {}, action);
  let accepted = null;

  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries([...new FormData(event.target)].map(([name, text]) => [name, text.trim()]));
    button.disabled = true;
    const message = await Promise.resolve()
      .then(() => submit(values))
      .catch((error) => error.message);
    button.disabled = false;
    fill(problem, message);
    if (message) return;
    accepted = values;
    dialog.close();
  }

  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const content = [h("h2", {}, title), explanation && h("p.quiet", {}, explanation), fields, problem];
  const form = h("form.stack", { onsubmit }, content, h("div.row.end", {}, cancel, button));
  const dialog = document.body.appendChild(h("dialog.small", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(accepted);
    }),
  );
}

/** For a form's `submit`: waits for an outbox entry. A refusal is then shown in the form, and nowhere else. */
export async function refusalOf(entry) {
  const refusal = entry && (await outbox.outcome(entry));
  if (refusal) outbox.discard(entry);
  return refusal;
}

/** A button that unfolds a list of [label, action] pairs. Items that are false are left out. */
export function menu(symbol, label, items) {
  const choose = (action) => () => {
    element.open = false;
    action();
  };
  const buttons = items.filter(Boolean).map(([text, action]) => h("button.plain", { onclick: choose(action) }, text));
  const element = h("details.menu", {}, h("summary", {}, icon(symbol), label), h("div", {}, buttons));
  return element;
}

export function closeMenusOnLeaving() {
  const close = (event) => {
    for (const open of document.querySelectorAll(".menu[open]"))
      if (event.key === "Escape" || !open.contains(event.target)) open.open = false;
  };
  for (const type of ["pointerdown", "focusin", "keydown"]) addEventListener(type, close);
}
