// A small map of a drawing that does not fit its frame. Pressing on it moves there.

import { fill, svg } from "./dom.js";

/** @import { Layout } from "./facts.js" */
/** @import { Viewport } from "./viewport.js" */

const MAP_WIDTH = 110;
const MAP_HEIGHT = 190;
const MAP_THINNEST = 24;

export class Overview {
  /** @param {Viewport} viewport */
  constructor(viewport) {
    this.viewport = viewport;
    this.sight = svg("rect", { class: "sight" });
    this.element = svg("svg", {
      class: "overview",
      preserveAspectRatio: "none",
      "aria-hidden": true,
    });
    viewport.onMove = () => this.follow();
    this.element.addEventListener("pointerdown", (event) => {
      this.element.setPointerCapture(event.pointerId);
      this.point(event);
    });
    this.element.addEventListener("pointermove", (event) => {
      if (this.element.hasPointerCapture(event.pointerId)) this.point(event);
    });
  }

  /** @param {Layout} layout */
  draw({ width, height, boxes }) {
    const scale = Math.min(MAP_WIDTH / width, MAP_HEIGHT / height);
    this.element.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.element.style.width = `${Math.max(MAP_THINNEST, width * scale)}px`;
    this.element.style.height = `${Math.max(MAP_THINNEST, height * scale)}px`;
    const outlines = boxes.map(
      ([left, top, across, down]) => `M${left} ${top}h${across}v${down}h${-across}z`,
    );
    fill(this.element, svg("path", { d: outlines.join("") }), this.sight);
  }

  follow() {
    const { position, frame, width, height } = this.viewport;
    const [x, y] = [-position.x / position.scale, -position.y / position.scale];
    const [across, down] = [
      frame.clientWidth / position.scale,
      frame.clientHeight / position.scale,
    ];
    const isAllInSight = x <= 0 && y <= 0 && x + across >= width && y + down >= height;
    this.element.toggleAttribute("hidden", isAllInSight);
    for (const [name, value] of Object.entries({ x, y, width: across, height: down })) {
      this.sight.setAttribute(name, String(value));
    }
  }

  /** @param {PointerEvent} event */
  point(event) {
    const { position, frame, width, height } = this.viewport;
    const map = this.element.getBoundingClientRect();
    const { scale } = position;
    this.viewport.moveTo({
      x: frame.clientWidth / 2 - ((event.clientX - map.left) / map.width) * width * scale,
      y: frame.clientHeight / 2 - ((event.clientY - map.top) / map.height) * height * scale,
      scale,
    });
  }
}
