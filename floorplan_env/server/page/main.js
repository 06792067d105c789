// Joins the parts. A move shows at once; the score follows when the server has made it too.

import { chosen, isChosen, keep, kept, visit } from "./address.js";
import { Board } from "./board.js";
import { listenToChooser, showChoice } from "./chooser.js";
import { byId, write } from "./dom.js";
import { Episode } from "./episode.js";
import { Game } from "./game.js";
import { dropStrayClicks, listen } from "./input.js";
import {
  ghostInWords,
  hideNotice,
  hideScore,
  showCaption,
  showNotice,
  showQueue,
  showScore,
} from "./panel.js";
import { download, hideResult, showResult } from "./result.js";
import { designOf } from "./rules.js";

let game = null; // until the server has described the design
let board = null;
let heat = false;
let news = ""; // to be said together with the score

const episode = new Episode({ settled, troubled });
const say = (words) => write("spoken", words);

const POSSIBLE = {
  ghost: () => game && !game.done,
  undo: () => game?.moves.length > 0,
  redo: () => game?.undone.length > 0,
  restart() {
    const { moves, undone } = game ?? kept();
    return moves.length + undone.length > 0;
  },
};

function open() {
  game = null;
  news = "";
  showChoice(chosen());
  document.body.classList.add("empty");
  keep(kept());
  follow(kept().moves);
  draw();
}

function follow(moves) {
  hideResult();
  byId("scores").setAttribute("aria-busy", true);
  episode.follow(chosen(), moves);
}

function settled(observation) {
  if (!game) {
    game = new Game(designOf(observation), kept());
    board = new Board(game.design);
    document.title = `${game.design.name} · Floorplan`;
    document.body.classList.remove("empty");
    showQueue(game);
    draw();
  }
  hideNotice();
  showScore(observation.metadata.score);
  byId("scores").setAttribute("aria-busy", false);
  const score = `Score ${observation.metadata.score.score.toFixed(4)}.`;
  say(
    `${news} ${score} ${game.done ? "All macros are placed." : `Next: ${ghostInWords(game)}`}`.trim(),
  );
  news = "";
  if (game.done) {
    showResult(observation, chosen(), game.hints);
    byId("result").focus();
  }
}

function troubled(kind, words) {
  if (byId("scores").matches("[aria-busy=true]")) hideScore();
  if (kind !== "closed" || !game?.done) showNotice(kind, words);
}

function draw() {
  for (const button of document.querySelectorAll("[data-needs]")) {
    button.setAttribute("aria-disabled", !POSSIBLE[button.dataset.needs]());
  }
  byId("heat-button").setAttribute("aria-pressed", heat);
  byId("legend").hidden = !(heat && POSSIBLE.ghost());
  document.body.classList.toggle("done", Boolean(game?.done));
  if (!game) return;
  board.draw(game, heat);
  showCaption(game);
}

/** An action that changes the ghost alone. */
const aiming =
  (change) =>
  (...values) => {
    if (!POSSIBLE.ghost()) return;
    const words = change(...values);
    draw();
    if (words) say(words);
  };

/** An action that changes the moves. */
const moving =
  (need, change) =>
  (...values) => {
    if (!POSSIBLE[need]()) return;
    news = change(...values);
    if (byId("result").contains(document.activeElement)) byId("board").focus();
    keep(game.kept);
    showQueue(game);
    draw();
    follow(game.moves);
  };

listen({
  point: aiming((x, y) => game.hover(board.pointAt(x, y))),
  leave: aiming(() => game.leave()),
  hold: aiming((x, y) => {
    const foot = board.pointAt(x, y);
    game.centre({ x: foot.x, y: foot.y + game.ghost.height / 2 });
  }),
  nudge: aiming((dx, dy) => {
    game.nudge(dx, dy);
    return ghostInWords(game);
  }),
  rotate: aiming(() => {
    game.rotate();
    return ghostInWords(game);
  }),
  hint: aiming(() => {
    game.hint();
    keep(game.kept);
    return `Hint: ${ghostInWords(game)}`;
  }),
  heat: aiming(() => {
    heat = !heat;
    return `Heat map ${heat ? "on" : "off"}.`;
  }),
  place: moving("ghost", () => {
    const { id, x, y } = game.ghost;
    game.place();
    return `Placed ${id} at ${x}, ${y}.`;
  }),
  undo: moving("undo", () => {
    game.undo();
    return `Took back ${game.ghost.id}.`;
  }),
  redo: moving("redo", () => {
    game.redo();
    return `Put back ${game.placed.at(-1).id}.`;
  }),
  restart() {
    if (!POSSIBLE.restart()) return;
    visit(chosen());
    keep({ ...kept(), moves: [], undone: [] });
    open();
    byId("board").focus();
  },
  download,
  reconnect: () => episode.resume(),
  help: () => byId("help").showModal(),
});

// Each game has its own history entry, so Back undoes a slip of the hand.
function choose(choice) {
  if (isChosen(choice)) return;
  visit(choice);
  open();
}

dropStrayClicks();
listenToChooser(choose);
addEventListener("popstate", open);
document.body.classList.toggle("touch", matchMedia("(pointer: coarse)").matches);
open();
