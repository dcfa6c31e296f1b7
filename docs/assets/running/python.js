// Calling Python from a page. It runs in a worker, so that a new one starts clean, and so that
// ending the worker stops any loop. Nothing is loaded before the first call.

const MOST_SILENT_SECONDS = 90; // while it loads
const notDownloaded = (what) => `${what} could not be downloaded. Check your connection. Your work is safe.`;

/** The call was ended on purpose, before it had a result. */
export class Stopped extends Error {}

let spare; // an interpreter that is getting ready for the next call
let busy; // a page makes one call at a time

export class Interpreter {
  #worker;
  #hear = () => {};
  #fail = () => {};
  isAlive = true;

  /** Return one that has run nothing. It imports `module` while it waits for its first call. */
  static fresh(module) {
    const ready = spare?.isAlive ? spare : new Interpreter(module);
    spare = undefined;
    return ready;
  }

  constructor(module) {
    this.module = module;
    this.#worker = new Worker(new URL("worker.js", import.meta.url), { type: "module", name: module });
    this.#worker.onerror = ({ message }) => this.end(new Error(message ?? notDownloaded("worker.js")));
    this.#worker.onmessage = ({ data }) => {
      if ("missing" in data) this.end(new Error(notDownloaded(data.missing)));
      else if ("problem" in data) this.end(new Error(data.problem));
      else this.#hear(data);
    };
  }

  /** Throw it away. A call that is running fails with `error`. */
  end(error = new Stopped("Stopped.")) {
    this.isAlive = false;
    this.#worker.terminate();
    this.#fail(error);
  }

  /**
   * Call a function of tools/in_browser, such as "programs.run", and return its result. `watcher` is
   * told of `progress(share)`, `started()`, `doing(text)` and `printed(text)`.
   */
  async call(name, argument, watcher) {
    if (busy !== this) busy?.end();
    busy = this;
    let [timer, started] = [undefined, false];
    try {
      return await new Promise((resolve, reject) => {
        this.#fail = reject;
        this.#hear = (message) => {
          started ||= "started" in message;
          clearTimeout(timer);
          if (!started) timer = setTimeout(() => this.end(new Error(notDownloaded("Python"))), 1000 * MOST_SILENT_SECONDS);
          for (const [kind, value] of Object.entries(message)) (kind === "result" ? resolve : watcher[kind])(value);
        };
        this.#hear({});
        this.#worker.postMessage({ name, argument });
      });
    } finally {
      clearTimeout(timer);
      this.#hear = () => {};
      if (busy === this) busy = undefined;
      if (started && !busy && !spare?.isAlive) spare = new Interpreter(this.module);
    }
  }
}
