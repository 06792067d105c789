// The grader's arithmetic for the tiers, so that the ghost and the heat map need no round trip.
// The score on display is always the server's. Lengths are in cells, and y points up.

/** The constants of model/score.py, which the server writes into the page. */
export const WEIGHTS = JSON.parse(document.body.dataset.weights);

/** What no move changes. A pin names its macro by its place in the queue. */
export function designOf({ canvas_width: width, canvas_height: height, netlist, metadata }) {
  const places = new Map(metadata.modules.map((macro, index) => [macro.id, index]));
  const nets = netlist.map((names, n) => ({
    weight: metadata.net_weights[n],
    pins: names.map((name, p) => {
      const [dx, dy] = metadata.pin_offsets?.[n][p] ?? [0, 0];
      return { macro: places.get(name), dx, dy };
    }),
  }));
  const scale = WEIGHTS.hpwlScale * (width + height) * sum(nets.map((net) => net.weight));
  return { name: metadata.design, width, height, macros: metadata.modules, nets, scale };
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The outline that a move gives a macro, pulled back onto the die as the environment does. */
export function boxOf(design, index, { x, y, rotate }) {
  const macro = design.macros[index];
  const [width, height] = rotate ? [macro.height, macro.width] : [macro.width, macro.height];
  x = Math.max(0, Math.min(x, design.width - width));
  y = Math.max(0, Math.min(y, design.height - height));
  return { id: macro.id, x, y, width, height, rotate };
}

/** The rectangle that two boxes share, or null if they at most touch. */
export function overlap(a, b) {
  const [x, y] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  const width = Math.min(a.x + a.width, b.x + b.width) - x;
  const height = Math.min(a.y + a.height, b.y + b.height) - y;
  return width > 0 && height > 0 ? { x, y, width, height } : null;
}

export const overlaps = (boxes) =>
  boxes.flatMap((box, index) =>
    boxes.slice(0, index).flatMap((other) => overlap(box, other) ?? []),
  );

/** The rectangle from the origin around the boxes. */
export const extent = (boxes) => ({
  x: 0,
  y: 0,
  width: Math.max(0, ...boxes.map((box) => box.x + box.width)),
  height: Math.max(0, ...boxes.map((box) => box.y + box.height)),
});

/** Where a net's pins lie, for those of its macros that have a box. */
export function pinsOf(net, boxes) {
  return net.pins
    .filter((pin) => pin.macro < boxes.length)
    .map(({ macro, dx, dy }) => {
      const box = boxes[macro];
      const [across, up] = box.rotate ? [-dy, dx] : [dx, dy];
      return { x: box.x + box.width / 2 + across, y: box.y + box.height / 2 + up };
    });
}

export const netsOn = (design, index) =>
  design.nets.filter((net) => net.pins.some((pin) => pin.macro === index));

export const wiredTo = (design, index) =>
  new Set(netsOn(design, index).flatMap((net) => net.pins.map((pin) => pin.macro)));

function wirelength(nets, boxes) {
  const span = (values) => (values.length ? Math.max(...values) - Math.min(...values) : 0);
  return sum(
    nets.map((net) => {
      const pins = pinsOf(net, boxes);
      return net.weight * (span(pins.map((pin) => pin.x)) + span(pins.map((pin) => pin.y)));
    }),
  );
}

/** A function from the next macro's box to the running score with it in place. */
export function forecaster(design, placed) {
  const nets = netsOn(design, placed.length);
  const otherWires = wirelength(design.nets, placed) - wirelength(nets, placed);
  const earlier = overlaps(placed).length;
  const filled = sum(placed.map((box) => box.width * box.height));
  const around = extent(placed);
  return (box) => {
    const violations = earlier + placed.filter((other) => overlap(box, other)).length;
    const hpwl = otherWires + wirelength(nets, [...placed, box]);
    const { width, height } = extent([around, box]);
    const area =
      (WEIGHTS.placed * (placed.length + 1)) / design.macros.length +
      WEIGHTS.packing * Math.min(1, (filled + box.width * box.height) / (width * height)) +
      WEIGHTS.compactness * (1 - (width * height) / (design.width * design.height));
    const wires = Math.max(0, 1 - hpwl / design.scale);
    const apart = Math.max(0, 1 - violations * WEIGHTS.violation);
    const viability = violations ? WEIGHTS.illegalViability : 1;
    return WEIGHTS.overlap * apart + viability * (WEIGHTS.hpwl * wires + WEIGHTS.area * area);
  };
}

/** Every box where the next macro overlaps nothing, each with its `score`, the best first. */
export function openings(design, placed, rotate) {
  const forecast = forecaster(design, placed);
  const last = boxOf(design, placed.length, { x: Infinity, y: Infinity, rotate });
  const found = [];
  for (let y = 0; y <= last.y; y++) {
    for (let x = 0; x <= last.x; x++) {
      const box = { ...last, x, y };
      if (!placed.some((other) => overlap(box, other)))
        found.push({ ...box, score: forecast(box) });
    }
  }
  return found.sort((a, b) => b.score - a.score);
}
