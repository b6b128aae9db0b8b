// Pans and zooms a drawing, by mouse, touch and wheel.

const MARGIN = 28;
const SMALLEST_WHOLE = 0.58;
const SMALLEST_PART = 0.76;
const COMFORTABLE = 0.9;
const LARGEST_FIT = 1.15;

/** @typedef {{ x: number, y: number, scale: number }} Position */

export class Viewport {
  /**
   * @param {SVGSVGElement} frame
   * @param {SVGGElement} drawing
   */
  constructor(frame, drawing) {
    this.frame = frame;
    this.drawing = drawing;
    this.width = this.height = 1;
    /** @type {Position} */
    this.position = { x: 0, y: 0, scale: 1 };
    /** @type {Map<number, PointerEvent>} */
    this.pointers = new Map();
    this.dragged = 0;
    /** The least scale at which a drawing starts out whole. */
    this.smallestWhole = SMALLEST_WHOLE;
    this.onMove = () => {};
    frame.addEventListener("wheel", (event) => this.wheeled(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      if (event.button === 0) this.pointers.set(event.pointerId, event);
      this.dragged = 0;
    });
    addEventListener("pointermove", (event) => this.moved(event));
    addEventListener("pointerup", (event) => this.pointers.delete(event.pointerId));
    addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
  }

  /** Whether the last press moved too far to be a click. */
  get wasDragged() {
    return this.dragged > 4;
  }

  /** @param {Position} position */
  moveTo({ x, y, scale }) {
    // Some of the drawing always stays in sight.
    const { clientWidth, clientHeight } = this.frame;
    const left = Math.max(MARGIN * 2 - this.width * scale, Math.min(x, clientWidth - MARGIN * 2));
    const top = Math.max(MARGIN * 2 - this.height * scale, Math.min(y, clientHeight - MARGIN * 2));
    this.position = { x: left, y: top, scale };
    this.drawing.setAttribute("transform", `translate(${left} ${top}) scale(${scale})`);
    this.onMove();
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    const { x, y, scale } = this.position;
    this.moveTo({ x: x + right, y: y + down, scale });
  }

  /**
   * Zoom about a point of the frame.
   * @param {number} factor
   */
  zoom(factor, left = this.frame.clientWidth / 2, top = this.frame.clientHeight / 2) {
    const { x, y, scale } = this.position;
    const next = Math.max(Math.min(0.2, this.fitting()), Math.min(3, scale * factor));
    const ratio = next / scale;
    this.moveTo({ x: left - (left - x) * ratio, y: top - (top - y) * ratio, scale: next });
  }

  fitting() {
    const across = (this.frame.clientWidth - 2 * MARGIN) / this.width;
    const down = (this.frame.clientHeight - 2 * MARGIN) / this.height;
    return Math.max(0.01, Math.min(across, down, LARGEST_FIT));
  }

  /** Show all of the drawing. */
  fit(scale = this.fitting()) {
    const x = (this.frame.clientWidth - this.width * scale) / 2;
    this.moveTo({ x, y: (this.frame.clientHeight - this.height * scale) / 2, scale });
  }

  /**
   * Show all of the drawing or, where that could not be read, the nodes at its top.
   * @param {number[][]} boxes
   */
  start(boxes) {
    if (this.fitting() >= this.smallestWhole || !boxes.length) return this.fit();
    const { clientWidth, clientHeight } = this.frame;
    const highest = Math.min(...boxes.map(([, top]) => top));
    const first = boxes.filter(([, top]) => top <= highest + clientHeight / COMFORTABLE);
    const left = Math.min(...first.map(([x]) => x));
    const right = Math.max(...first.map(([x, , width]) => x + width));
    const across = (clientWidth - 2 * MARGIN) / (right - left);
    const scale = Math.max(SMALLEST_PART, Math.min(COMFORTABLE, across));
    const centres = first.map(([x, , width]) => x + width / 2).sort((one, other) => one - other);
    const centre = across >= scale ? (left + right) / 2 : centres[Math.floor(centres.length / 2)];
    const y = Math.max(MARGIN, (clientHeight - this.height * scale) / 2);
    this.moveTo({ x: clientWidth / 2 - centre * scale, y, scale });
  }

  /**
   * Bring a box of the drawing into sight, if it is not.
   * @param {number[]} box
   */
  reveal([left, top, width, height]) {
    const { x, y, scale } = this.position;
    /** @type {(start: number, length: number, room: number) => number} */
    const shift = (start, length, room) =>
      start < 8 || start + length > room - 8 ? (room - length) / 2 - start : 0;
    this.pan(
      shift(x + left * scale, width * scale, this.frame.clientWidth),
      shift(y + top * scale, height * scale, this.frame.clientHeight),
    );
  }

  /** @param {WheelEvent} event */
  wheeled(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    const { left, top } = this.frame.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      const factor = 2 ** (-Math.max(-30, Math.min(30, down)) / 100);
      this.zoom(factor, event.clientX - left, event.clientY - top);
    } else if (event.shiftKey) this.pan(-across - down, 0);
    else this.pan(-across, -down);
  }

  /** @param {PointerEvent} event */
  moved(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    const [right, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
    this.dragged += Math.abs(right) + Math.abs(down);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (!other) return this.pan(right, down);
    /** @param {PointerEvent} pointer */
    const apart = (pointer) =>
      Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(apart(event) / apart(before), other.clientX - left, other.clientY - top);
  }
}
