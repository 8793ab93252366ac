// Small pieces that several views share.

import { serial } from "../tasks.js";
import { fill, h, icon, named } from "./dom.js";

export function iconButton(name, label, onclick, attributes = {}) {
  return h("button.square", { type: "button", "aria-label": label, title: label, onclick, ...attributes }, icon(name));
}

export function emptyState(symbol, title, ...explanation) {
  return h("div.empty", {}, h("div.emblem", {}, icon(symbol)), h("h2", {}, title), explanation);
}

export function failedState(error, retry) {
  const state = emptyState("alert", "That did not work", h("p", { role: "alert" }, error.message));
  state.append(h("button", { onclick: retry, onretry: retry, "data-retry": true }, "Try again"));
  return state;
}

/** Returns a function that fills an element with `draw(await read())`. It draws only when the value has changed. */
export function filler(element, read, draw) {
  let drawn = {};
  const reload = serial(async () => {
    try {
      const value = await read();
      if (drawn !== JSON.stringify(value)) fill(element, draw(value));
      drawn = JSON.stringify(value);
    } catch (error) {
      drawn = {};
      fill(element, failedState(error, reload));
    }
  });
  return reload;
}

export const command = (text) => h("pre", {}, h("code", {}, text));

export function meter(fraction) {
  const bar = h("span");
  bar.style.width = `${100 * fraction}%`;
  return h("span.meter", { "aria-hidden": true }, bar);
}

export function swatch(color) {
  const dot = h("span.swatch");
  dot.style.background = color;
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

/** Fill a list with {name, count, note, color, current, onclick}, keeping its scroll position and its focus. */
export function fillSideList(list, items) {
  const focused = [...list.children].findIndex((item) => item.contains(document.activeElement));
  const button = ({ name, count, note, color, current, onclick }) =>
    h(
      "button.plain",
      { "aria-current": Boolean(current), title: name, onclick },
      color && swatch(color),
      h("span.name", {}, named(name)),
      note && h("span.badge", {}, note),
      h("span.count", {}, count?.toLocaleString("en")),
    );
  fill(
    list,
    items.map((item) => h("li", {}, button(item))),
  );
  list.children[focused]?.firstChild.focus();
}

export function sidePanel(label, signal, ...content) {
  const element = h("aside.side.stack", { "aria-label": label }, content);
  signal.addEventListener("shown", () =>
    element.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" }),
  );
  return element;
}

/** A remark that stays, with a button if there is something to do about it. */
export const banner = (symbol, text, ...buttons) => h("div.banner", {}, icon(symbol), h("p", {}, text), buttons);
