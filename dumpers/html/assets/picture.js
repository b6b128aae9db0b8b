// Draws a scene, and highlights what is selected in it.

import { addTo, button, fill, html, svg } from "./dom.js";
import { layOut } from "./layers.js";
import { indexOf } from "./model.js";
import { drawNode } from "./nodes.js";
import { Overview } from "./overview.js";
import { Viewport } from "./viewport.js";

/** @import { Colouring } from "./colours.js" */
/** @import { Layout, Scene, Target } from "./facts.js" */
/** @import { Model } from "./model.js" */
/** @import { Position } from "./viewport.js" */

/** @typedef {{ select: (target: Target) => void, open: (target: Target, isExit?: boolean) => void }} Actions */

const ZOOM_STEP = 1.25;

export class Picture {
  /**
   * @param {HTMLElement} holder
   * @param {Model} model
   * @param {Actions} actions
   */
  constructor(holder, model, actions) {
    this.model = model;
    this.actions = actions;
    this.drawing = svg("g");
    const label = "The graph. Arrow keys walk along it, and Enter opens a block.";
    this.frame = svg(
      "svg",
      { class: "picture", tabindex: 0, role: "group", "aria-label": label },
      this.drawing,
    );
    this.viewport = new Viewport(this.frame, this.drawing);
    this.overview = new Overview(this.viewport);
    /** @type {Scene} */
    this.scene = { nodes: [], edges: [] };
    /** @type {Layout} */
    this.layout = layOut([], []);
    /** @type {SVGElement[]} */
    this.nodes = [];
    /** @type {SVGElement[]} */
    this.edges = [];
    /** @type {Map<Target, number[]>} The nodes that stand for each target. */
    this.places = new Map();
    /** @type {Map<string, Position>} Where each scene was left, for the way back. */
    this.positions = new Map();
    this.key = "";
    this.isPlaced = false;
    /** @type {number[] | undefined} */
    this.focus = undefined;
    this.frame.addEventListener("click", (event) => {
      if (event.target === this.frame && !this.viewport.wasDragged) actions.select("");
    });
    holder.append(this.frame, this.overview.element, this.zoomButtons());
    new ResizeObserver(() => this.place()).observe(this.frame);
  }

  zoomButtons() {
    /** @param {string} words */
    const named = (words) => ({ title: words, "aria-label": words });
    return html(
      "div",
      { class: "zoom" },
      button(named("Zoom in (+)"), () => this.zoom(1), "+"),
      button(named("Zoom out (-)"), () => this.zoom(-1), "−"),
      button(named("Fit (f)"), () => this.viewport.fit(), "Fit"),
    );
  }

  /** @param {number} steps */
  zoom(steps) {
    this.viewport.zoom(ZOOM_STEP ** steps);
  }

  /**
   * @param {string} key The same whenever the scene is.
   * @param {Scene} scene
   * @param {Colouring["paint"]} paint
   * @param {Map<Target, number>} matches
   */
  draw(key, scene, paint, matches = new Map()) {
    const { model } = this;
    if (key !== this.key) {
      if (this.isPlaced) this.positions.set(this.key, this.viewport.position);
      const faces = scene.nodes.map(({ face }) =>
        typeof face === "number" ? model.facts.faces[face] : face,
      );
      this.layout = model.facts.layouts[scene.layout ?? -1] ?? layOut(faces, scene.edges);
      [this.key, this.scene, this.isPlaced] = [key, scene, false];
      this.overview.draw(this.layout);
    }
    this.places.clear();
    this.nodes = scene.nodes.map((node, at) => {
      for (const target of node.values?.map((value) => `v${value}`) ?? [node.target]) {
        addTo(this.places, target, at);
      }
      const colours = node.isExit ? {} : paint(node.target);
      const element = drawNode(
        model,
        node,
        this.layout.boxes[at],
        colours,
        matches.get(node.target) ?? 0,
      );
      return this.listen(element, node.target, node.isExit);
    });
    this.edges = scene.edges.map(([, , values, label], at) => this.drawEdge(values, label, at));
    const note =
      !scene.nodes.length &&
      svg("text", { class: "note", "text-anchor": "middle" }, "No operation to show");
    fill(this.drawing, ...this.edges, ...this.nodes, note);
  }

  /**
   * @param {number[]} values
   * @param {string} label
   * @param {number} at
   */
  drawEdge(values, label, at) {
    const { model, layout } = this;
    const words = values.slice(0, 12).map((value) => {
      const { type, range = "" } = model.values[value];
      return `${model.describe(`v${value}`)} ${type} ${range}`.trim();
    });
    const [x, y] = layout.labels[at] ?? [];
    const edge = svg(
      "g",
      { class: values.length > 1 ? "edge bundle" : "edge", "data-target": `v${values[0]}` },
      svg("title", {}, words.join("\n")),
      svg("path", { class: "reach", d: layout.paths[at] }),
      svg("path", { class: "line", d: layout.paths[at] }),
      y !== undefined && svg("text", { x, y: y + 3.5 }, label),
    );
    edge.classList.toggle("distant", Boolean(layout.faint?.[at]));
    return this.listen(edge, `v${values[0]}`, true);
  }

  /**
   * @param {SVGElement} element
   * @param {Target} target
   * @param {boolean | undefined} isExit
   */
  listen(element, target, isExit) {
    element.addEventListener("click", (event) => {
      if (this.viewport.wasDragged || event.detail > 1) return;
      if (/** @type {Element} */ (event.target).closest(".opener")) this.actions.open(target);
      else this.actions.select(target);
    });
    element.addEventListener("dblclick", (event) => {
      if (!(/** @type {Element} */ (event.target).closest(".opener")))
        this.actions.open(target, isExit);
    });
    return element;
  }

  /**
   * Return the nodes that are the target, that hold it, or that lie in it if it is an open block.
   * @param {Target} target
   */
  nodesOf(target) {
    const { model, scene } = this;
    if (target[0] === "b" && model.parts[indexOf(target)].isOpen) {
      const inside = scene.nodes.flatMap((node, at) =>
        !node.values && model.enclosing(node.target).includes(target) ? [at] : [],
      );
      if (inside.length) return inside;
    }
    return (
      this.places.get(model.enclosing(target).find((outer) => this.places.has(outer)) ?? "") ?? []
    );
  }

  /**
   * Give a class to all that stands for the targets, and return those nodes.
   * @param {string} name
   * @param {Target[]} targets
   * @param {boolean} isExact Whether nothing may stand in for a target that is not drawn.
   */
  mark(name, targets, isExact = false) {
    const values = new Set(targets.filter((target) => target[0] === "v").map(indexOf));
    const carried = new Set(this.scene.edges.flatMap(([, , onEdge]) => onEdge));
    const isOnEdge = (/** @type {Target} */ target) =>
      target[0] === "v" && carried.has(indexOf(target)) && !this.places.has(target);
    const nodes = new Set(
      targets.flatMap((target) => {
        if (isExact) return this.places.get(target) ?? [];
        return isOnEdge(target) ? [] : this.nodesOf(target);
      }),
    );
    for (const [at, node] of this.nodes.entries()) node.classList.toggle(name, nodes.has(at));
    for (const [at, [, , onEdge]] of this.scene.edges.entries()) {
      const isMarked = onEdge.some((value) => values.has(value));
      this.edges[at].classList.toggle(name, isMarked);
    }
    return nodes;
  }

  /**
   * Highlight the selection with its edges, and bring it into sight.
   * @param {Target} target Empty for none.
   * @param {Target} fallback What to bring into sight if there is none.
   */
  select(target, fallback = "") {
    const nodes = this.mark("selected", target ? [target] : []);
    for (const [at, [source, sink]] of this.scene.edges.entries()) {
      this.edges[at].classList.toggle(
        "near",
        target[0] !== "v" && nodes.has(source) !== nodes.has(sink),
      );
    }
    const edge = this.scene.edges.find((_, at) => this.edges[at].classList.contains("selected"));
    const [node = edge?.[0]] = target || !fallback ? nodes : this.nodesOf(fallback);
    this.focus = node === undefined ? undefined : this.layout.boxes[node];
    this.place();
  }

  /** Move the viewport. A picture in a hidden pane has no size, and waits until it gets one. */
  place() {
    const { viewport, layout } = this;
    if (!this.frame.clientWidth) return;
    if (!this.isPlaced) {
      [viewport.width, viewport.height, this.isPlaced] = [layout.width, layout.height, true];
      const position = this.positions.get(this.key);
      if (position) viewport.moveTo(position);
      else viewport.start(layout.boxes);
    }
    if (this.focus) viewport.reveal(this.focus);
    this.overview.follow();
  }
}
