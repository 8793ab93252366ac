// Building elements. Strings only ever become text nodes or attribute values, never markup.

/** An element such as `h("button.primary", {onclick}, "Save")`. Children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (/^(aria|data)-/.test(name)) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** As `fill`, but equal content stays as it is, with its tooltip and selection. For content without listeners. */
export function refill(element, ...children) {
  const fresh = fill(element.cloneNode(), children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  use.setAttribute("href", `#icon-${name}`);
  return fill(svg, use);
}

export const byId = (id) => document.getElementById(id);

/** A user's text, whose writing direction cannot spill into the sentence around it. */
export const named = (text) => h("bdi", {}, text);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
