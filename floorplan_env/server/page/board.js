// Draws the die, as SVG whose longer side is SIDE units, and maps the screen back to cells.

import { byId, svg } from "./dom.js";
import { extent, netsOn, overlap, overlaps, pinsOf, sum, wiredTo } from "./rules.js";

const SIDE = 1000;
const BANDS = 14;

export class Board {
  #design;
  #unit;
  #drawn = { placed: null, openings: null };

  constructor(design) {
    this.#design = design;
    this.#unit = SIDE / Math.max(design.width, design.height);
    const { width, height } = this.#rect({ x: 0, y: 0, ...design });
    byId("die").setAttribute("viewBox", `0 0 ${width} ${height}`);
    const major = design.width % 5 ? 8 : 5;
    byId("grid").replaceChildren(this.#lines(1, "minor"), this.#lines(major, "major"));
  }

  /** The point of the die, in cells, that lies under a point of the window. */
  pointAt(clientX, clientY) {
    const point = new DOMPoint(clientX, clientY).matrixTransform(
      byId("die").getScreenCTM().inverse(),
    );
    return { x: point.x / this.#unit, y: this.#design.height - point.y / this.#unit };
  }

  draw(game, heat) {
    const openings = heat && !game.done ? game.openings(game.ghost.rotate) : null;
    if (openings !== this.#drawn.openings || !this.#drawn.placed) this.#drawHeat(openings ?? []);
    if (game.placed !== this.#drawn.placed) this.#drawPlaced(game.placed);
    this.#drawn = { placed: game.placed, openings };
    const boxes = game.done ? game.placed : [...game.placed, game.ghost];
    byId("extent").replaceChildren(svg("rect", this.#rect(extent(boxes))));
    byId("hinted").replaceChildren(...(game.hinted ? [svg("rect", this.#rect(game.hinted))] : []));
    for (const id of ["ghost", "live-nets", "ghost-label"]) byId(id).replaceChildren();
    byId("die").dataset.ghost = game.done ? "none" : game.blockers.length ? "blocked" : "free";
    if (!game.done) this.#drawGhost(game, boxes);
  }

  #drawPlaced(placed) {
    const wired = wiredTo(this.#design, placed.length);
    const macros = placed.map((box, index) =>
      this.#macro(box, wired.has(index) ? "macro wired" : "macro"),
    );
    byId("macros").replaceChildren(...macros, ...overlaps(placed).map((box) => this.#clash(box)));
    byId("nets").replaceChildren(...this.#design.nets.flatMap((net) => this.#net(net, placed)));
    byId("labels").replaceChildren(
      ...placed.map((box, index) => this.#label(box, wired.has(index))),
    );
  }

  #drawGhost({ ghost, placed, blockers }, boxes) {
    const clashes = blockers.map((box) => this.#clash(overlap(box, ghost)));
    byId("ghost").append(this.#macro(ghost, "macro"), ...clashes);
    byId("live-nets").append(
      ...netsOn(this.#design, placed.length).flatMap((net) => this.#net(net, boxes)),
    );
    byId("ghost-label").append(this.#label(ghost));
  }

  // An opening is painted where the macro's centre would be, which is where the pointer holds it.
  // The bands go by rank, and are narrowest among the best.
  #drawHeat(openings) {
    const bands = Array(BANDS).fill("");
    let rank = 0;
    openings.forEach(({ x, y, width, height, score }, index) => {
      if (openings[rank].score - score > 1e-12) rank = index;
      const cell = this.#rect({
        x: x + (width - 1) / 2,
        y: y + (height - 1) / 2,
        width: 1,
        height: 1,
      });
      const band = Math.floor(BANDS * (rank / openings.length) ** 0.4);
      bands[band] += `M${cell.x} ${cell.y}h${cell.width}v${cell.height}h${-cell.width}z`;
    });
    const paths = bands.flatMap((d, band) => {
      const path = svg("path", { d });
      path.style.setProperty("--heat", 1 - band / BANDS);
      return d ? path : [];
    });
    byId("heat").replaceChildren(...paths);
  }

  #point({ x, y }) {
    return { x: x * this.#unit, y: (this.#design.height - y) * this.#unit };
  }

  #rect({ x, y, width, height }) {
    const corner = this.#point({ x, y: y + height });
    return { ...corner, width: width * this.#unit, height: height * this.#unit };
  }

  #lines(every, name) {
    const { width, height } = this.#design;
    const unit = this.#unit;
    let d = "";
    for (let x = every; x < width; x += every) d += `M${x * unit} 0V${height * unit}`;
    for (let y = every; y < height; y += every) d += `M0 ${(height - y) * unit}H${width * unit}`;
    return svg("path", { d, class: name });
  }

  // The notch marks the macro's own lower-left corner, which rotating carries to the right.
  #macro(box, name) {
    const { x, y, width, height } = this.#rect(box);
    const [corner, inwards] = box.rotate ? [x + width - 6, -13] : [x + 6, 13];
    return svg("g", { class: name }, [
      svg("rect", { x: x + 1.5, y: y + 1.5, width: width - 3, height: height - 3, rx: 4 }),
      svg("path", {
        class: "notch",
        d: `M${corner} ${y + height - 6}h${inwards}L${corner} ${y + height - 19}z`,
      }),
    ]);
  }

  #clash(box) {
    return svg("rect", { ...this.#rect(box), class: "clash" });
  }

  #label(box, wired = false) {
    const { x, y, width, height } = this.#rect(box);
    const size = Math.min(30, (1.25 * width) / (box.id.length + 0.5), 0.5 * height);
    return svg(
      "text",
      { x: x + width / 2, y: y + height / 2, "font-size": size, class: wired ? "wired" : "" },
      box.id,
    );
  }

  // A star from the mean of the pins. Pins at a macro's centre lie under its label, so get no dot.
  #net(net, boxes) {
    const pins = pinsOf(net, boxes).map((pin) => this.#point(pin));
    if (pins.length < 2) return [];
    const [x, y] = ["x", "y"].map((axis) => sum(pins.map((pin) => pin[axis])) / pins.length);
    const offset = net.pins.some((pin) => pin.dx || pin.dy);
    const dots = [...(offset ? pins : []), ...(pins.length > 2 ? [{ x, y }] : [])];
    const group = svg("g", {}, [
      svg("path", { d: pins.map((pin) => `M${x} ${y}L${pin.x} ${pin.y}`).join("") }),
      ...dots.map((dot) => svg("circle", { cx: dot.x, cy: dot.y, r: 4 })),
    ]);
    group.style.setProperty("--weight", Math.sqrt(net.weight));
    return group;
  }
}
