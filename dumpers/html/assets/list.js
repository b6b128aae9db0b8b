// A list of any length. Only the rows in sight exist as elements.

import { fill, html } from "./dom.js";

/** @template Row */
export class List {
  /**
   * @param {HTMLElement} element
   * @param {number} rowHeight
   * @param {(row: Row) => HTMLElement} render
   * @param {(row: Row) => void} choose Called on a click, and on Enter.
   */
  constructor(element, rowHeight, render, choose) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.render = render;
    this.choose = choose;
    /** @type {Row[]} */
    this.rows = [];
    this.current = -1;
    this.shown = "";
    this.body = html("div", { class: "rows", role: "presentation" });
    element.append(this.body);
    element.tabIndex = 0;
    element.style.setProperty("--row", `${rowHeight}px`);
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("keydown", (event) => this.pressed(event));
    new ResizeObserver(() => this.mark(this.current)).observe(element);
  }

  /**
   * @param {Row[]} rows
   * @param {number} current
   */
  set(rows, current = -1) {
    this.rows = rows;
    this.body.style.height = `${rows.length * this.rowHeight}px`;
    this.mark(current);
  }

  /**
   * Highlight a row, and bring it into sight.
   * @param {number} current
   */
  mark(current) {
    this.current = current;
    const { scrollTop, clientHeight } = this.element;
    const top = current * this.rowHeight;
    if (current >= 0 && (top < scrollTop || top + this.rowHeight > scrollTop + clientHeight)) {
      this.element.scrollTop = top - clientHeight / 3;
    }
    this.shown = "";
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight, id } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - 10);
    const end = Math.ceil((scrollTop + clientHeight) / this.rowHeight) + 10;
    if (this.shown === `${first} ${end}`) return;
    this.shown = `${first} ${end}`;
    const elements = this.rows.slice(first, end).map((row, offset) => {
      const element = this.render(row);
      element.id = `${id}-${first + offset}`;
      element.classList.add("row");
      element.role ??= "option";
      element.ariaSelected = String(first + offset === this.current);
      element.addEventListener("click", () => this.choose(row));
      return element;
    });
    this.body.style.paddingTop = `${first * this.rowHeight}px`;
    fill(this.body, ...elements);
    const isInSight = this.current >= first && this.current < end;
    this.element.setAttribute("aria-activedescendant", isInSight ? `${id}-${this.current}` : "");
  }

  /** @param {KeyboardEvent} event */
  pressed(event) {
    const page = Math.floor(this.element.clientHeight / this.rowHeight);
    const all = this.rows.length;
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: all,
      Home: -all,
    };
    const move = /** @type {Record<string, number>} */ (moves)[event.key];
    if (move && all) this.mark(Math.max(0, Math.min(all - 1, this.current + move)));
    else if (event.key === "Enter" && this.current >= 0) this.choose(this.rows[this.current]);
    else return;
    event.preventDefault();
  }
}
