// Small pieces that several views share.

import { fill, h, icon, named } from "./dom.js";

export function iconButton(name, label, onclick, attributes = {}) {
  return h("button.square", { type: "button", "aria-label": label, title: label, onclick, ...attributes }, icon(name));
}

export function emptyState(symbol, title, ...explanation) {
  return h("div.empty", {}, h("div.emblem", {}, icon(symbol)), h("h2", {}, title), explanation);
}

export function failedState(error, retry) {
  const state = emptyState("alert", "That did not work", h("p", { role: "alert" }, error.message));
  state.append(h("button", { onclick: retry, "data-retry": true }, "Try again"));
  return state;
}

/** Fill an element with what `build` resolves to, or with the reason why it failed. */
export async function load(element, build) {
  const run = (element.run = Symbol());
  const content = await build().catch((error) => failedState(error, () => load(element, build)));
  if (element.run === run) fill(element, content);
}

export const command = (text) => h("pre", {}, h("code", {}, text));

export function meter(fraction) {
  const bar = h("span");
  bar.style.width = `${100 * fraction}%`;
  return h("span.meter", { "aria-hidden": true }, bar);
}

export function swatch(color) {
  const dot = h("span.swatch");
  dot.style.background = `rgb(${color})`;
  return dot;
}

/** `options` maps values to labels. */
export function select(label, options, value, onchange) {
  const items = [...options].map(([own, text]) => h("option", { value: own, selected: own === value }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange?.(event.target.value) }, items);
}

export function tabs(label, options, value, onchange) {
  const buttons = Object.entries(options).map(([own, text]) =>
    h("button", { "aria-pressed": own === value, onclick: () => onchange(own) }, text),
  );
  return h("div.tabs", { role: "group", "aria-label": label }, buttons);
}

export const datalist = (id, values) =>
  h(
    "datalist",
    { id },
    [...values].map((value) => h("option", { value })),
  );

/** A form of one text field. `submit` gets the trimmed text. */
export function oneField(label, action, submit, attributes = {}) {
  const input = h("input", { "aria-label": label, placeholder: label, autocomplete: "off", ...attributes });
  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) submit(input.value.trim());
    input.value = "";
  };
  return h("form.row", { onsubmit }, input, h("button", {}, action));
}

/** Resolves to the text typed, or to null. */
export function ask(title, explanation, label) {
  return new Promise((resolve) => {
    const dialog = h("dialog.small", { "aria-label": title }, h("h2", {}, title), h("p.quiet", {}, explanation));
    dialog.append(oneField(label, "Save", (text) => dialog.close(text)));
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue || null);
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

export function keyHints() {
  const hints = [
    ["Y", "yes"],
    ["N", "no"],
    ["U", "undo"],
    ["Enter", "open"],
  ];
  return h(
    "p.hints.key-hints",
    {},
    hints.map(([key, word]) => h("span", {}, h("kbd", {}, key), ` ${word}`)),
  );
}

/** A column of {name, count, onclick}, under a control. */
export function sideList(label, items, current, control, signal) {
  const counts = new Map(items.map(({ name, count }) => [name, h("span.count", {}, count?.toLocaleString("en"))]));
  const buttons = items.map(({ name, onclick }) =>
    h(
      "button.plain",
      { "aria-current": name === current, title: name, onclick },
      h("span.name", {}, named(name)),
      counts.get(name),
    ),
  );
  const element = h(
    "aside.side.stack",
    { "aria-label": label },
    control,
    h(
      "ul",
      {},
      buttons.map((button) => h("li", {}, button)),
    ),
  );
  signal.addEventListener("shown", () =>
    element.querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" }),
  );
  return { element, setCount: (name, count) => counts.has(name) && fill(counts.get(name), count.toLocaleString("en")) };
}

/** Calls `action` once there is a pause, so that slow figures never hold up a run of answers. */
export function afterPause(action, milliseconds = 700) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
