// Keeps the view in the address, so that Back works and a link restores it.

/** @typedef {Record<string, string>} View */

export class Address {
  /** @param {(view: View) => void} show */
  constructor(show) {
    this.show = show;
    /** @type {View} */
    this.view = {};
    this.written = "";
  }

  start() {
    addEventListener("hashchange", () => {
      if (location.hash.slice(1) !== this.written) this.read();
    });
    this.read();
  }

  read() {
    this.written = location.hash.slice(1);
    this.view = Object.fromEntries(new URLSearchParams(this.written));
    this.show(this.view);
  }

  /**
   * Change some entries of the view, and show it. An empty entry is dropped.
   * @param {View} changes
   * @param {"step" | "amend"} how Whether Back returns to the view before this one.
   */
  go(changes, how = "step") {
    const entries = Object.entries({ ...this.view, ...changes }).filter(([, value]) => value);
    this.view = Object.fromEntries(entries);
    this.show(this.view);
    const written = new URLSearchParams(entries).toString();
    if (written === this.written) return;
    this.written = written;
    // In a notebook's frame a relative address would resolve against the notebook's own.
    const address = `${location.href.split("#")[0]}#${written}`;
    if (how === "step") location.assign(address);
    else location.replace(address);
  }
}

/**
 * Return an entry of the view as an index below `limit`, or else the fallback.
 * @param {string | undefined} entry
 * @param {number} limit
 */
export function indexFrom(entry, limit, fallback = 0) {
  return /^\d+$/.test(entry ?? "") && Number(entry) < limit ? Number(entry) : fallback;
}
