// Keeps the server's episode equal to the player's moves. It steps while the server is merely
// behind, and otherwise resets and replays. That one rule serves undo, fast play and reconnection.

const PATIENCE_MS = 30_000;
const RETRY_MS = [500, 1000, 2000, 4000, 8000];
const OBJECTIONS = ["EXECUTION_ERROR", "VALIDATION_ERROR"];

/** The server answered with an error. `code` is OpenEnv's. */
class Refusal extends Error {
  constructor({ message, code }) {
    super(message);
    this.code = code;
  }
}

/** One OpenEnv WebSocket, asked one question at a time. */
class Socket {
  #socket;
  #waiting = null;
  #lastWords = null;
  #onClose;

  /** `onClose` gets the server's reason, if it closes the socket while no answer is due. */
  constructor(onClose) {
    const url = new URL("ws", document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    this.#onClose = onClose;
    this.#socket = new WebSocket(url);
    this.#socket.onmessage = (event) => this.#heard(JSON.parse(event.data));
    this.#socket.onclose = (event) => this.#closed(event.reason);
  }

  /** Send a message's text, for the observation that answers it. */
  ask(text) {
    const socket = this.#socket;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.send(text);
    else socket.send(text);
    const timer = setTimeout(() => this.#closed("The server does not answer."), PATIENCE_MS);
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    }).finally(() => clearTimeout(timer));
  }

  close() {
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #heard({ type, data }) {
    const waiting = this.#waiting;
    this.#waiting = null;
    if (!waiting) this.#lastWords = data.message;
    else if (type === "observation") waiting.resolve(data.observation);
    else waiting.reject(new Refusal(data));
  }

  #closed(reason) {
    this.close();
    const words = this.#lastWords ?? reason;
    if (this.#waiting) this.#waiting.reject(new Error(words));
    else this.#onClose(words);
  }
}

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
