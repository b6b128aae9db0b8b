// What every page has: the theme, the panes and their dividers, the keys and their help.

import { byId, fill, html } from "./dom.js";

/** @typedef {{ keys: string[], words: string, action: (key: string) => void }} Binding */

const KEY_SIGNS = new Map([
  ["ArrowUp", "↑"],
  ["ArrowDown", "↓"],
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  ["Escape", "Esc"],
]);

/**
 * Bring a pane to the front, where the window is too narrow for all three.
 * @param {string} pane
 */
export function showPane(pane) {
  document.body.dataset.pane = pane;
  for (const tab of byId("panes").querySelectorAll("button"))
    tab.ariaPressed = String(tab.value === pane);
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @param {HTMLElement} divider It sets the CSS variable that `data-size` names. */
function makeDraggable(divider) {
  const name = `--${divider.dataset.size}`;
  /** @type {Record<string, (event: PointerEvent) => number>} */
  const sizes = {
    "--side": (event) => event.clientX,
    "--details": (event) => innerWidth - event.clientX,
    "--listing": (event) => innerHeight - event.clientY,
  };
  divider.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  });
  divider.addEventListener("pointermove", (event) => {
    if (divider.hasPointerCapture(event.pointerId)) {
      document.body.style.setProperty(name, `${Math.max(0, sizes[name](event))}px`);
    }
  });
}

/**
 * Return whether the key is for the element that has the focus, and not for the page.
 * @param {KeyboardEvent} event
 */
function isSpokenFor(event) {
  const focus = /** @type {Element} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return true;
  return Boolean(
    focus.closest(
      event.key === "Enter" ? "input, select, dialog, button" : "input, select, dialog",
    ),
  );
}

/** @param {Binding[]} own The keys of this kind of page. */
export function startShell(own) {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  /** @type {Binding[]} */
  const bindings = [
    ...own,
    { keys: ["t"], words: "Light or dark", action: switchTheme },
    { keys: ["?"], words: "This help", action: () => help.showModal() },
  ];
  const rows = bindings.flatMap(({ keys, words }) => [
    html("dt", {}, ...keys.map((key) => html("kbd", {}, KEY_SIGNS.get(key) ?? key))),
    html("dd", {}, words),
  ]);
  fill(byId("keys"), ...rows);
  addEventListener("keydown", (event) => {
    const binding = bindings.find(({ keys }) => keys.includes(event.key));
    if (!binding || isSpokenFor(event)) return;
    event.preventDefault();
    binding.action(event.key);
  });
  byId("theme").addEventListener("click", switchTheme);
  byId("ask").addEventListener("click", () => help.showModal());
  byId("close-help").addEventListener("click", () => help.close());
  for (const tab of byId("panes").querySelectorAll("button"))
    tab.addEventListener("click", () => showPane(tab.value));
  for (const divider of document.querySelectorAll(".divider"))
    makeDraggable(/** @type {HTMLElement} */ (divider));
}

/**
 * @param {import("./picture.js").Picture[]} pictures
 * @returns {Binding[]}
 */
export function zoomKeys(pictures) {
  /** @param {string} key */
  const zoom = (key) => {
    for (const picture of pictures) picture.zoom(key === "-" ? -1 : 1);
  };
  const fit = () => {
    for (const picture of pictures) picture.viewport.fit();
  };
  return [
    { keys: ["+", "=", "-"], words: "Zoom", action: zoom },
    { keys: ["f"], words: "Fit the picture", action: fit },
  ];
}
