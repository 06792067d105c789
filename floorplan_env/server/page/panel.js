// Everything in words during a game: the score, the queue, the ghost's caption and any notice.

import { byId, counted, fill, html, svg, write } from "./dom.js";
import { WEIGHTS, wiredTo } from "./rules.js";

/** `parts` is the server's `metadata.score`. */
export function showScore(parts) {
  for (const id of ["score", "brief-score"]) write(id, parts.score.toFixed(4));
  const rows = [
    [
      "overlap",
      parts.r_overlap,
      WEIGHTS.overlap,
      parts.violations ? counted(parts.violations, "pair") : "none",
    ],
    ["wires", parts.r_hpwl, WEIGHTS.hpwl * parts.viability, `length ${parts.hpwl}`],
    ["area", parts.r_area, WEIGHTS.area * parts.viability, `${parts.area} cells`],
  ];
  for (const [name, term, weight, detail] of rows) {
    write(`${name}-detail`, detail);
    write(`${name}-points`, (term * weight).toFixed(4));
    fill(`${name}-bar`, name === "overlap" ? term : term * parts.viability);
  }
  write("viability", `× ${parts.viability.toFixed(2)}`);
  write("verdict", parts.violations ? "Illegal" : "No overlap");
  document.body.classList.toggle("illegal", parts.violations > 0);
  document.body.classList.remove("unscored");
}

/** For while the server has not scored the moves on display. */
export function hideScore() {
  write("score", "–");
  write("brief-score", "no score");
  document.body.classList.remove("illegal");
  document.body.classList.add("unscored");
}

export function showQueue({ design, moves }) {
  const side = Math.max(...design.macros.flatMap((macro) => [macro.width, macro.height]));
  const wired = wiredTo(design, moves.length);
  const items = design.macros.map(({ id, width, height }, index) => {
    const outline = { x: (side - width) / 2, y: (side - height) / 2, width, height };
    const item = html("li", index === moves.length ? { "aria-current": "step" } : {}, [
      svg("svg", { viewBox: `0 0 ${side} ${side}`, "aria-hidden": true }, [svg("rect", outline)]),
      html("b", {}, id),
      html("span", {}, `${width}×${height}`),
    ]);
    if (index < moves.length) {
      item.className = "placed";
      item.append(html("span", { class: "unseen" }, "placed"));
    } else if (index > moves.length && wired.has(index)) {
      item.className = "wired";
      item.title = `Wired to ${design.macros[moves.length].id}`;
    }
    return item;
  });
  byId("queue").replaceChildren(...items);
  const next = items[moves.length];
  if (next) byId("queue").scrollTo(next.offsetLeft, next.offsetTop);
  write("progress", `${moves.length} of ${design.macros.length} placed`);
}

export function showCaption(game) {
  const { ghost } = game;
  write("ghost-name", ghost ? ghost.id : game.design.name);
  write("ghost-place", ghost ? `${ghost.width}×${ghost.height} at (${ghost.x}, ${ghost.y})` : "");
  write("ghost-outcome", ghost ? outcome(game) : "all macros are placed");
  byId("caption").dataset.ghost = byId("die").dataset.ghost;
}

function outcome(game) {
  const { blockers, forecast } = game;
  if (game.stuck) return "fits nowhere";
  if (blockers.length > 2) return `overlaps ${blockers.length} macros`;
  if (blockers.length) return `overlaps ${blockers.map((box) => box.id).join(" and ")}`;
  return `scores ${forecast.toFixed(4)}`;
}

/** The ghost, for a screen reader. */
export function ghostInWords(game) {
  const { id, width, height, x, y } = game.ghost;
  return `${id}, ${width} by ${height}, at ${x}, ${y}, ${outcome(game)}.`;
}

const NOTICES = {
  closed: ["The connection was closed.", "Your game is kept in this tab, and resumes with your next move."],
  lost: ["The server cannot be reached.", "Your moves are kept in this tab. Trying again…"],
  full: ["The server is full.", "Your moves are kept in this tab. Waiting for a place…"],
  refused: ["The server refused this game.", "Choose a tier and a seed."],
};

/** `words` are the server's own, and may be empty. */
export function showNotice(kind, words) {
  const [title, remedy] = NOTICES[kind];
  byId("notice").hidden = false;
  byId("reconnect").hidden = kind === "refused";
  write("notice-title", title);
  // What follows the server's last semicolon is its remedy for programs.
  const cause = words.replace(/; [^;]*$/, "");
  write("notice-words", cause && cause[0].toUpperCase() + cause.slice(1).replace(/\.?$/, "."));
  write("notice-remedy", remedy);
}

export function hideNotice() {
  if (byId("notice").contains(document.activeElement)) byId("board").focus();
  byId("notice").hidden = true;
}
