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

const THEME_KEY = "irdump.theme";

/**
 * Bring a pane to the front, where the window is too narrow for all three.
 * @param {string} pane The findings lie in the pane `side`.
 */
export function showPane(pane) {
  document.body.dataset.pane = pane === "findings" ? "side" : pane;
  for (const tab of byId("panes").querySelectorAll("button"))
    tab.ariaPressed = String(tab.value === pane);
}

/**
 * Return what the action gives, unless the browser lets this page store nothing, as in a notebook.
 * @template Result
 * @param {(storage: Storage) => Result} action
 */
function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
}

/**
 * Give the keys back to the picture once a list, a menu or a box has done its job.
 * @param {() => void} focusPicture
 */
function returnKeys(focusPicture) {
  let isPointing = true;
  addEventListener("pointerdown", () => {
    isPointing = true;
  });
  addEventListener("keydown", (event) => {
    isPointing = false;
    const focus = /** @type {Element} */ (event.target);
    const isDone = event.key === "Escape" || event.key === "Enter";
    if (isDone && focus.closest("input, select, .list")) focusPicture();
  });
  // Whoever steps through a menu with its arrow keys is not done at the first change.
  for (const menu of document.querySelectorAll("select"))
    menu.addEventListener("change", () => isPointing && focusPicture());
  for (const list of document.querySelectorAll(".list"))
    list.addEventListener("click", focusPicture);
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
  const own = { Enter: ", button, summary", Escape: ", .list" }[event.key] ?? "";
  return Boolean(focus.closest(`input, select, dialog${own}`));
}

/**
 * @param {Binding[]} own The keys of this kind of page.
 * @param {() => void} focusPicture
 */
export function startShell(own, focusPicture) {
  document.documentElement.style.colorScheme =
    withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
  returnKeys(focusPicture);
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
