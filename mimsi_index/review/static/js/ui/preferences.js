// Light or dark, and whether regions are outlined.

import { h, icon } from "./dom.js";

const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem("mimsi-theme") ?? "";
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem("mimsi-theme", root.dataset.theme === opposite ? "" : opposite);
  restoreTheme();
}

export function toggleRegions() {
  const shown = root.classList.toggle("regions");
  document.querySelector("[data-regions]")?.setAttribute("aria-pressed", shown);
}

export function regionsButton() {
  const attributes = { "data-regions": true, "aria-pressed": root.classList.contains("regions") };
  const title = "Outline the part of each picture that matches (R)";
  return h("button.plain", { ...attributes, title, onclick: toggleRegions }, icon("region"), "Regions");
}
