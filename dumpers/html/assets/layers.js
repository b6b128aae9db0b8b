// A quick layout for what Graphviz did not lay out: surroundings, changes, and blocks left over.
//
// Nodes go into rows by their longest path. An edge that skips rows gets a waypoint in each, so
// that it passes between the nodes. A few sweeps then pull everything towards its neighbours.
//
//     A            A
//     |\           | \
//     B |    ->    B  .    waypoint
//     |/           | /
//     C            C

/** @import { Layout } from "./facts.js" */

const ROW_GAP = 42;
const COLUMN_GAP = 22;
const LABEL_CHARACTER = 6.1;
const MOST_WAYPOINTS = 1500;
const FURTHEST_IN_A_TANGLE = 2;
const SWEEPS = 7;

/**
 * A node or a waypoint. `x` is its centre, and `right` the room that it needs on that side.
 * @typedef {{ x: number, left: number, right: number, above: Slot[], below: Slot[] }} Slot
 */

/**
 * Return each node's row. Edges that would close a loop are passed over.
 * @param {number} count
 * @param {[number, number, ...unknown[]][]} edges
 */
function rowsOf(count, edges) {
  /** @type {number[][]} */
  const targets = Array.from({ length: count }, () => []);
  const waiting = new Array(count).fill(0);
  for (const [source, target] of edges) {
    targets[source].push(target);
    waiting[target]++;
  }
  const isSource = waiting.map((sources) => !sources);
  const rows = new Array(count).fill(0);
  const left = new Set(rows.keys());
  while (left.size) {
    const candidates = [...left];
    const node = candidates.find((candidate) => !waiting[candidate]) ?? candidates[0];
    left.delete(node);
    for (const target of targets[node].filter((other) => left.has(other))) {
      rows[target] = Math.max(rows[target], rows[node] + 1);
      waiting[target]--;
    }
  }
  // A source sits just above its first user.
  return rows.map((row, node) =>
    isSource[node] && targets[node].length
      ? Math.min(...targets[node].map((target) => rows[target])) - 1
      : row,
  );
}

/**
 * Move a row's slots towards their neighbours on one side, and then apart.
 * @param {Slot[]} row
 * @param {"above" | "below"} side
 */
function settle(row, side) {
  for (const slot of row.filter((candidate) => candidate[side].length)) {
    slot.x = slot[side].reduce((sum, neighbour) => sum + neighbour.x, 0) / slot[side].length;
  }
  row.sort((one, other) => one.x - other.x);
  let [edge, pushed] = [-Infinity, 0];
  for (const slot of row) {
    const x = Math.max(slot.x, edge + slot.left);
    pushed += x - slot.x;
    slot.x = x;
    edge = x + slot.right + COLUMN_GAP;
  }
  for (const slot of row) slot.x -= pushed / row.length;
}

/**
 * @param {{ width: number, height: number }[]} sizes
 * @param {[number, number, number[], string][]} edges
 * @returns {Layout}
 */
export function layOut(sizes, edges) {
  const rowOf = rowsOf(sizes.length, edges);
  /** @type {Slot[][]} */
  const rows = Array.from({ length: Math.max(0, ...rowOf) + 1 }, () => []);
  /** @type {(row: number, width: number) => Slot} */
  const addSlot = (row, width) => {
    const slot = { x: 0, left: width / 2, right: width / 2, above: [], below: [] };
    rows[row].push(slot);
    return slot;
  };
  const slots = sizes.map((size, node) => addSlot(rowOf[node], size.width));
  // In a tangle, long edges take no part in the layout. They are drawn straight through, faintly.
  const spans = edges.map(([source, target]) => rowOf[target] - rowOf[source]);
  const isTangle = spans.reduce((sum, span) => sum + Math.abs(span), 0) > MOST_WAYPOINTS;
  const faint = spans.map((span) => isTangle && (span < 1 || span > FURTHEST_IN_A_TANGLE));
  const routes = edges.map(([source, target, , label], edge) => {
    if (faint[edge]) return [slots[source], slots[target]];
    const route = [slots[source]];
    for (let row = rowOf[source] + 1; row < rowOf[target]; row++) route.push(addSlot(row, 0));
    route.push(slots[target]);
    route.slice(1).forEach((slot, at) => {
      slot.above.push(route[at]);
      route[at].below.push(slot);
    });
    slots[source].right = Math.max(slots[source].right, label.length * LABEL_CHARACTER + 8);
    return route;
  });
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of sweep % 2 ? rows.toReversed() : rows) {
      settle(row, sweep % 2 ? "below" : "above");
    }
  }
  const all = rows.flat();
  const leftmost = Math.min(0, ...all.map((slot) => slot.x - slot.left));
  for (const slot of all) slot.x -= leftmost;

  const heights = rows.map(() => 0);
  sizes.forEach((size, node) => {
    heights[rowOf[node]] = Math.max(heights[rowOf[node]], size.height);
  });
  const tops = [0];
  for (const height of heights) tops.push(tops[tops.length - 1] + height + ROW_GAP);
  /** @param {number} row */
  const bottom = (row) => tops[row] + heights[row];

  const paths = edges.map(([source, target], at) => {
    const route = routes[at];
    let [x, y] = [route[0].x, bottom(rowOf[source])];
    let path = `M${x} ${tops[rowOf[source]] + sizes[source].height}V${y}`;
    for (let step = 1; step < route.length; step++) {
      const isLast = step === route.length - 1;
      const row = isLast ? rowOf[target] : rowOf[source] + step;
      // Edges that meet at a node arrive side by side.
      const lean = Math.max(
        -route[step].left / 2,
        Math.min(route[step].left / 2, (x - route[step].x) / 6),
      );
      const end = route[step].x + lean;
      const bend = tops[row] > y ? ROW_GAP * 0.6 : ROW_GAP * 3;
      path += `C${x} ${y + bend} ${end} ${tops[row] - bend} ${end} ${tops[row]}`;
      [x, y] = [end, bottom(row)];
      if (!isLast) path += `V${y}`;
    }
    return path;
  });
  /** @type {Map<number, number>} */
  const labelled = new Map();
  return {
    width: Math.max(1, ...all.map((slot) => slot.x + slot.right)),
    height: Math.max(1, bottom(rows.length - 1)),
    boxes: sizes.map(({ width, height }, node) => [
      slots[node].x - width / 2,
      tops[rowOf[node]],
      width,
      height,
    ]),
    paths,
    faint,
    labels: edges.map(([source, , , label], edge) => {
      const count = labelled.get(source) ?? 0;
      if (!label || count > 1 || faint[edge]) return null;
      labelled.set(source, count + 1);
      return [slots[source].x + 7, tops[rowOf[source]] + sizes[source].height + 10 + 12 * count];
    }),
  };
}
