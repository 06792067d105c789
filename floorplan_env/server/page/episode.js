// Keeps the server's episode equal to the player's moves. It steps while the server is merely
// behind, and otherwise resets and replays. That one rule serves undo, haste and reconnection.

import { Refusal, Socket } from "./socket.js";

const RETRY_MS = [500, 1000, 2000, 4000, 8000];
const OBJECTIONS = ["EXECUTION_ERROR", "VALIDATION_ERROR"];

export class Episode {
  #socket = null;
  #wanted = null; // the texts of a reset and its steps
  #held = []; // those that the server has carried out
  #observation = null;
  #busy = false;
  #failures = 0;
  #retry;
  #listener;

  /**
   * `listener.settled(observation)`: the server has caught up with the latest `follow`.
   * `listener.troubled(kind, words)`: it has not; `kind` is closed, lost, full or refused.
   */
  constructor(listener) {
    this.#listener = listener;
  }

  follow(choice, moves) {
    const steps = moves.map((data) => JSON.stringify({ type: "step", data }));
    this.#wanted = [resetText(choice), ...steps];
    this.resume();
  }

  async resume() {
    if (this.#busy) return;
    clearTimeout(this.#retry);
    this.#busy = true;
    let failure = null;
    for (let text; !failure && (text = this.#next());) {
      try {
        this.#socket ??= new Socket((words) => this.#closed(words));
        this.#observation = await this.#socket.ask(text);
        this.#held.push(text);
      } catch (error) {
        this.#drop();
        if (this.#wanted.includes(text)) failure = error; // or else the player has moved on
      }
    }
    this.#busy = false;
    if (failure) return this.#failed(failure);
    this.#failures = 0;
    this.#listener.settled(this.#observation);
  }

  #next() {
    if (this.#held.some((text, index) => text !== this.#wanted[index])) this.#held = [];
    return this.#wanted[this.#held.length];
  }

  #drop() {
    this.#socket?.close();
    this.#socket = null;
    this.#held = [];
  }

  // Reconnecting unasked would let a forgotten tab keep one of the server's places for ever.
  #closed(words) {
    this.#drop();
    this.#listener.troubled("closed", words);
  }

  #failed(error) {
    if (error instanceof Refusal && OBJECTIONS.includes(error.code)) {
      return this.#listener.troubled("refused", error.message);
    }
    const delay = RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)];
    this.#retry = setTimeout(() => this.resume(), delay);
    this.#listener.troubled(error.code === "CAPACITY_REACHED" ? "full" : "lost", error.message);
  }
}

// Seeds reach 2^64 - 1, which a JavaScript number would round, so the digits go in as they are.
function resetText({ task, seed }) {
  const number = /^\d+$/.test(seed) ? BigInt(seed) : JSON.stringify(seed);
  const fields = `"task":${JSON.stringify(task)}${seed ? `,"seed":${number}` : ""}`;
  return `{"type":"reset","data":{${fields}}}`;
}
