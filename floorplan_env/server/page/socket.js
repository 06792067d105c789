// One OpenEnv websocket, asked one question at a time.

const PATIENCE_MS = 30_000;

/** The server answered with an error. `code` is OpenEnv's. */
export class Refusal extends Error {
  constructor({ message, code }) {
    super(message);
    this.code = code;
  }
}

export class Socket {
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
