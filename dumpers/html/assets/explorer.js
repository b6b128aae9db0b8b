// The page of one model. Every action changes the address, and `show` makes the page match it.

import { Address, indexFrom } from "./address.js";
import { liveAt, MemoryChart } from "./chart.js";
import { colouring, colourings, offer } from "./colours.js";
import { byId, fill } from "./dom.js";
import { Listing } from "./listing.js";
import { indexOf } from "./model.js";
import { Panel } from "./panel.js";
import { pathTo, showPath } from "./path.js";
import { Picture } from "./picture.js";
import { showPane, startShell, zoomKeys } from "./shell.js";
import { Sidebar } from "./sidebar.js";
import { SizeBar } from "./sizes.js";
import { surroundings } from "./surroundings.js";
import { Tree } from "./tree.js";
import { Walker } from "./walker.js";

/** @import { View } from "./address.js" */
/** @import { Target } from "./facts.js" */
/** @import { Model } from "./model.js" */
/** @import { Binding } from "./shell.js" */

const AROUND_RADIUS = 3;

export class Explorer {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    /** @param {Target} target */
    const reveal = (target) => this.reveal(target);
    this.address = new Address((view) => this.show(view));
    this.picture = new Picture(byId("canvas"), model, {
      select: (target) => this.address.go({ select: target, step: "" }),
      open: (target, isExit) => this.open(target, 0, isExit),
    });
    this.panel = new Panel(byId("panel"), model, {
      reveal,
      open: (target, role) => this.open(target, role),
    });
    this.tree = new Tree(byId("tree"), model, (part, via) => this.enter(part, via));
    this.listing = new Listing(byId("listing"), model, reveal);
    this.sidebar = new Sidebar(model, reveal);
    this.walker = new Walker(model);
    this.sizeBar = new SizeBar(model, (changes) => this.address.go(changes, "amend"));
    this.memory = new MemoryChart(model, (step, how) =>
      this.address.go({ step: String(step), select: "" }, how),
    );
    this.colourings = colourings(model);
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.colourMenu = /** @type {HTMLSelectElement} */ (byId("colour"));
    this.chartMenu = /** @type {HTMLSelectElement} */ (byId("chart-choice"));
    this.part = 0;
    this.selected = "";
    /** @type {number[]} */
    this.via = [];
    this.drawn = "";
  }

  start() {
    const { address, searchBox, colourMenu, chartMenu } = this;
    offer(colourMenu, this.colourings);
    colourMenu.addEventListener("change", () => address.go({ colour: colourMenu.value }, "amend"));
    chartMenu.addEventListener("change", () => address.go({ memory: chartMenu.value, step: "" }));
    searchBox.addEventListener("input", () => {
      address.go({ find: searchBox.value, tab: "" }, "amend");
      showPane(searchBox.value ? "side" : "stage");
    });
    searchBox.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
      else if (event.key === "ArrowDown") byId("results").focus();
      else if (event.key === "Escape") this.endSearch();
    });
    for (const tab of byId("panes").querySelectorAll("button")) {
      const shown = { findings: "findings", side: "" }[tab.value];
      if (shown !== undefined)
        tab.addEventListener("click", () => address.go({ tab: shown }, "amend"));
    }
    for (const tab of byId("tabs").querySelectorAll("button")) {
      tab.addEventListener("click", () => address.go({ tab: tab.value }, "amend"));
    }
    byId("show-around").addEventListener("click", () => this.toggleAround());
    byId("show-memory").addEventListener("click", () => this.toggleMemory());
    byId("show-memory").hidden = !this.model.facts.charts.length;
    startShell(this.bindings(), () => this.picture.frame.focus());
    address.start();
    // Ready before the first key is typed.
    setTimeout(() => this.sidebar.search.prepared(), 100);
  }

  /** @returns {Binding[]} */
  bindings() {
    const { walker, picture } = this;
    /** @param {string} key */
    const sideways = (key) =>
      this.walk(walker.sideways(picture.scene, this.selected, key === "ArrowLeft" ? -1 : 1));
    /** @param {boolean} isUp */
    const step = (isUp) => this.walk(walker.step(picture.scene, this.selected, isUp));
    return [
      { keys: ["/"], words: "Search", action: () => this.focusSearch() },
      {
        keys: ["n", "N"],
        words: "The next match, or the previous",
        action: (key) => this.nextMatch(key === "n" ? 1 : -1),
      },
      { keys: ["ArrowUp", "p"], words: "To a producer", action: () => step(true) },
      { keys: ["ArrowDown", "u"], words: "To a user, or an output", action: () => step(false) },
      { keys: ["ArrowLeft", "ArrowRight"], words: "To another producer or user", action: sideways },
      {
        keys: ["Enter"],
        words: "Open the block or subgraph",
        action: () => this.open(this.selected),
      },
      { keys: ["Escape", "Backspace"], words: "Leave the block", action: () => this.leave() },
      {
        keys: ["a"],
        words: "Around the selection, across blocks",
        action: () => this.toggleAround(),
      },
      { keys: ["c"], words: "The next colouring", action: () => this.nextColouring() },
      { keys: ["m"], words: "The memory chart", action: () => this.toggleMemory() },
      ...zoomKeys([picture]),
    ];
  }

  /**
   * Select the target, in the picture where it is a node or an edge.
   * @param {Target} target
   */
  reveal(target) {
    const isCopy =
      target[0] === "b" &&
      !this.model.parts[indexOf(target)].isOpen &&
      this.isCopy(indexOf(target));
    if (isCopy) return this.enter(indexOf(target), this.via);
    const around = this.address.view.around && target[0] !== "b" ? target : "";
    this.goTo(this.model.home(target), this.via, { select: target, around });
  }

  /** @param {number} part */
  isCopy(part) {
    const group = this.model.parts[this.model.parts[part].parent];
    return group?.kind === "copies" && !group.isOpen;
  }

  /**
   * Select the target, and stay in this picture if it is there.
   * @param {Target | undefined} target
   */
  walk(target) {
    if (!target) return;
    // Enter must now open the selection, and not press the button that was last clicked.
    this.picture.frame.focus();
    if (this.picture.places.has(target) && !this.address.view.around)
      this.address.go({ select: target, step: "" });
    else this.reveal(target);
  }

  /**
   * Show what is inside a part. For a group, that is its first copy.
   * @param {number} part
   * @param {number[]} via
   */
  enter(part, via) {
    const { kind, parts, isOpen } = this.model.parts[part];
    const inside = kind === "copies" && !isOpen ? parts[0] : part;
    this.goTo(this.model.pictured(inside), via, { select: isOpen ? `b${part}` : "", around: "" });
  }

  /**
   * Enter a block or an operation's subgraph, or follow a value to where it comes from or goes.
   * @param {Target} target
   */
  open(target, role = 0, isExit = false) {
    const { model } = this;
    const at = indexOf(target);
    if (target[0] === "b") this.enter(at, this.via);
    else if (target[0] === "v") {
      const [neighbour] = isExit ? this.usersOutside(target) : model.producers(target);
      if (neighbour) this.reveal(neighbour);
    } else if (target) {
      const callee = model.operations[at].calls?.[role][1];
      if (callee !== undefined) this.enter(callee, [...this.via, at]);
      else if (this.address.view.around) this.reveal(target);
    }
  }

  /**
   * Return the users of a value, those that this picture does not hold first.
   * @param {Target} value
   */
  usersOutside(value) {
    const users = this.model.users(value);
    const hasPort = this.picture.places.has(value);
    return [...users.filter((user) => hasPort && !this.picture.nodesOf(user).length), ...users];
  }

  leave() {
    const { model } = this;
    if (this.address.view.around) return this.toggleAround();
    const { parent } = model.parts[this.part];
    const caller = this.via.at(-1);
    if (parent >= 0) {
      const select = `b${this.isCopy(this.part) ? parent : this.part}`;
      this.goTo(model.pictured(parent), this.via, { select });
    } else if (caller !== undefined)
      this.goTo(model.home(`o${caller}`), this.via.slice(0, -1), { select: `o${caller}` });
    else if (this.selected || this.address.view.step) this.address.go({ select: "", step: "" });
    else this.endSearch();
  }

  /**
   * @param {number} part
   * @param {number[]} via
   * @param {View} changes
   */
  goTo(part, via, changes) {
    const [, calls] = pathTo(this.model, part, via).at(-1) ?? [];
    if (document.body.dataset.pane === "side") showPane("stage");
    this.address.go({
      block: part ? String(part) : "",
      via: calls?.join(".") ?? "",
      step: "",
      ...changes,
    });
  }

  focusSearch() {
    this.searchBox.focus();
    this.searchBox.select();
  }

  endSearch() {
    this.address.go({ find: "", tab: "" }, "amend");
    showPane("stage");
  }

  /** @param {1 | -1} direction */
  nextMatch(direction) {
    // A copy is entered rather than selected, so the block stands in for the selection.
    const match = this.sidebar.next(this.selected || `b${this.part}`, direction);
    if (match) this.reveal(match);
  }

  nextColouring() {
    const names = [...this.colourings.keys()];
    this.address.go(
      { colour: names[(names.indexOf(this.colourMenu.value) + 1) % names.length] },
      "amend",
    );
  }

  toggleAround() {
    const { model, selected } = this;
    if (this.address.view.around)
      this.goTo(selected ? model.home(selected) : this.part, this.via, { around: "" });
    else if (/^[ov]/.test(selected)) this.address.go({ around: selected });
  }

  toggleMemory() {
    this.address.go({ memory: this.address.view.memory ? "" : "on", step: "" }, "amend");
  }

  /** @param {View} view It may come from a link, so nothing in it is taken on trust. */
  show(view) {
    const { model } = this;
    /** @param {string} target */
    const known = (target = "") => (model.has(target) ? target : "");
    this.sizeBar.show(view);
    this.part = model.pictured(indexFrom(view.block, model.parts.length));
    this.selected = known(view.select);
    const { part, selected } = this;
    const path = pathTo(model, part, (view.via ?? "").split(".").filter(Boolean).map(Number));
    this.via = path[path.length - 1][1];
    const query = view.find ?? "";
    const colour = this.colourings.has(view.colour) ? view.colour : [...this.colourings.keys()][0];
    const around = view.around?.[0] === "b" ? "" : known(view.around);
    if (this.searchBox.value !== query) this.searchBox.value = query;
    this.colourMenu.value = colour;

    const tab = ["outline", "findings", "results"].includes(view.tab)
      ? view.tab
      : query
        ? "results"
        : "outline";
    this.sidebar.show(tab, query, model.parts[part].graph, selected || `b${part}`);
    showPath(byId("path"), model, path, (outer, via) => this.enter(outer, via));
    if (selected[0] === "b")
      this.tree.show(pathTo(model, indexOf(selected), this.via), colour, false);
    else this.tree.show(path, colour, true);
    const live = this.showMemory(view);
    this.draw(around, colour, query);
    this.picture.mark("live", live ?? []);
    this.picture.select(selected, around);
    if (!live || selected) this.panel.show(selected || `b${part}`, !selected);
    this.listing.show(part, selected);
    fill(byId("announcement"), model.describe(selected || `b${part}`));
    const aroundButton = /** @type {HTMLButtonElement} */ (byId("show-around"));
    aroundButton.ariaPressed = String(Boolean(around));
    aroundButton.disabled = !around && !/^[ov]/.test(selected);
  }

  /**
   * @param {Target} around
   * @param {string} colour
   * @param {string} query
   */
  draw(around, colour, query) {
    const { model, part, sidebar } = this;
    const key = around || `b${part}`;
    const scene = around ? surroundings(model, [around], AROUND_RADIUS) : model.parts[part].scene;
    const drawn = `${key} ${colour} ${model.sizes} ${query}`;
    if (!scene || this.drawn === drawn) return;
    this.drawn = drawn;
    const isRough = !around && scene.edges.length > 0 && !model.facts.layouts[scene.layout ?? -1];
    fill(byId("notice"), isRough && model.facts.notice);
    const targets = scene.nodes.map((node) => node.target);
    const whole = around ? model.facts.graphs[model.parts[part].graph].part : part;
    const { paint, legend } = colouring(model, colour, targets, whole);
    fill(byId("legend"), ...legend);
    const painted = (/** @type {Target} */ target) => (target[0] === "v" ? {} : paint(target));
    this.picture.draw(key, scene, painted, sidebar.search.count(sidebar.results, targets));
  }

  /**
   * Show the chart if it is asked for, and return the values that are live at the chosen step.
   * @param {View} view
   */
  showMemory(view) {
    const { charts } = this.model.facts;
    const isShown = Boolean(view.memory) && charts.length > 0;
    byId("memory").hidden = !isShown;
    byId("show-memory").ariaPressed = String(isShown);
    if (!isShown) return undefined;
    const { graph } = this.model.parts[this.part];
    const own = charts.findIndex((chart) => chart.graph === graph);
    const chosen = indexFrom(view.memory, charts.length, Math.max(0, own));
    const offered = [...charts.entries()].filter(
      ([at, chart]) => at === chosen || chart.isPlan || chart.graph === graph,
    );
    offer(this.chartMenu, new Map(offered.map(([at, chart]) => [String(at), chart.title])));
    this.chartMenu.value = String(chosen);
    const step = /^-?\d+$/.test(view.step ?? "") ? Number(view.step) : undefined;
    const traced = this.memory.traced(charts[chosen]);
    this.memory.show(traced, step);
    if (step === undefined) return undefined;
    const live = liveAt(traced, step);
    this.panel.showLive(traced, step, live);
    return live.map(([value]) => `v${value}`);
  }
}
