// Turns the mouse, touch, keys and buttons into calls of `actions`.

import { byId } from "./dom.js";

const LIFT = 44; // pixels from a finger up to the ghost's lower edge
const BEZEL = 32; // the last pixels of a screen, which a finger cannot be counted on to reach
const SLOP = 24; // pixels between the two clicks of a double click, at most
const STRIDE = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const LETTERS = { r: "rotate", h: "hint", m: "heat", z: "undo", y: "redo" };

export function listen(actions) {
  listenToPointers(actions);
  document.addEventListener("keydown", (event) => pressed(event, actions));
  for (const button of document.querySelectorAll("[data-action]")) {
    const { action, arrow } = button.dataset;
    button.addEventListener("click", () => actions[action](...(ARROWS[arrow] ?? [])));
  }
}

function listenToPointers(actions) {
  const board = byId("board");
  let touching = false;
  const follow = ({ pointerType, isPrimary, clientX, clientY }) => {
    touching = pointerType === "touch";
    if (!isPrimary) return;
    // Near the foot of the screen the lift dwindles, or the die's first rows would be out of reach.
    if (touching) actions.hold(clientX, clientY - Math.min(LIFT, innerHeight - BEZEL - clientY));
    else actions.point(clientX, clientY);
  };
  board.addEventListener("pointermove", follow);
  board.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType !== "touch") actions.leave();
  });
  board.addEventListener("pointerdown", (event) => {
    follow(event);
    document.body.classList.toggle("touch", touching);
  });
  // Chromium takes a quick drag for a fling, and would spend the next tap on stopping that.
  board.addEventListener("touchmove", (event) => board.closest(".done") || event.preventDefault(), {
    passive: false,
  });
  board.addEventListener("click", (event) => {
    if (touching) return;
    actions.place();
    actions.point(event.clientX, event.clientY);
  });
  board.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    if (touching) return;
    actions.rotate();
    actions.point(event.clientX, event.clientY);
  });
}

function pressed(event, actions) {
  if (event.target.closest("input") || event.altKey || byId("help").open) return;
  const letter = event.key.toLowerCase();
  const history = letter === "z" || letter === "y";
  const onBoard = event.target === byId("board") || event.target === document.body;
  if ((event.ctrlKey || event.metaKey) && !history) return;
  if (event.key in ARROWS && !event.target.closest("#queue, #result")) {
    actions.nudge(...ARROWS[event.key].map((step) => step * (event.shiftKey ? STRIDE : 1)));
  } else if (onBoard && (event.key === "Enter" || event.key === " ")) {
    if (!event.repeat) actions.place();
  } else if (letter in LETTERS) {
    if (history || !event.repeat)
      actions[letter === "z" && event.shiftKey ? "redo" : LETTERS[letter]]();
  } else {
    return;
  }
  event.preventDefault();
  // So that Enter then places, whichever button was last used.
  if (byId("result").hidden) byId("board").focus({ preventScroll: true });
}

/** Drops the clicks that the player did not mean, before any control sees them. */
export function dropStrayClicks() {
  let last = null;
  let addressAtPress = null;

  // Only a button marked `data-repeats` takes a double click as two. The first click may also
  // have moved the buttons, and then the second is not meant for whatever is there now.
  const isEcho = ({ detail, target, clientX, clientY }) =>
    detail > 1 &&
    last !== null &&
    Math.hypot(clientX - last.clientX, clientY - last.clientY) <= SLOP &&
    !target.closest("input") &&
    !(last.repeater && last.repeater === target.closest("[data-repeats]"));

  // Leaving the seed's box opens another design, so that press was aimed at the old one.
  const isOutdated = ({ detail, target }) =>
    detail > 0 && target.closest("main") && addressAtPress && addressAtPress !== location.href;

  const screen = (event) => {
    const stray = isEcho(event) || isOutdated(event);
    addressAtPress = null;
    if (stray) {
      event.preventDefault();
      event.stopPropagation();
      return;
    }
    const { clientX, clientY, target } = event;
    last = { clientX, clientY, repeater: target.closest("[data-repeats]") };
  };

  addEventListener("pointerdown", () => (addressAtPress = location.href), { capture: true });
  addEventListener("click", screen, { capture: true });
  addEventListener("keydown", (event) => {
    const once = event.target.matches("button:not([data-repeats])");
    if (once && event.repeat && event.key === "Enter") event.preventDefault();
  });
}
