// The place where a call of Python shows itself: its progress, its output and a Stop button.
import { button, element } from "../dom.js";
import * as python from "./python.js";

export class Terminal {
  #text = element("samp");
  #scroller = element("pre", { tabIndex: 0 }, this.#text);
  #bar = element("progress", { hidden: true, ariaLabel: "Loading Python" });
  #status = element("span", { className: "status", role: "status" });
  #stop = button("Stop", () => python.stop());
  #calls = 0;
  #scrolling;

  /** `controls` belongs in a row of buttons, and `output` below that row. */
  controls = element("span", { className: "running" }, this.#stop, this.#bar, this.#status);
  output = element("div", { className: "output live", hidden: true }, this.#scroller);

  constructor() {
    this.#stop.hidden = true;
  }

  say(status) {
    this.#status.textContent = status;
  }

  print(text) {
    this.output.hidden = false;
    this.#text.append(text);
    this.#scrolling ??= requestAnimationFrame(() => {
      this.#scrolling = undefined;
      if (!this.#stop.hidden) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    });
  }

  clear() {
    this.#text.replaceChildren();
    this.output.hidden = true;
    this.output.classList.remove("error");
    this.say("");
  }

  /** Call Python, for at most `seconds`. If that gives no result, say why and return undefined. */
  async call(name, argument, { doing = "Running…", seconds } = {}) {
    const mine = ++this.#calls;
    let timer;
    const isLatest = () => mine === this.#calls;
    this.clear();
    this.say("Starting Python…");
    this.#bar.removeAttribute("value");
    this.#bar.hidden = this.#stop.hidden = false;
    try {
      const result = await python.call(name, argument, {
        progress: (share) => (this.#bar.value = share),
        printed: (text) => this.print(text),
        started: () => {
          this.#bar.hidden = true;
          this.say(doing);
          const late = `Stopped after ${seconds} seconds. Look for a loop that never ends.`;
          if (seconds) timer = setTimeout(() => python.stop(late), 1000 * seconds);
        },
      });
      this.say("");
      return result;
    } catch (error) {
      const failed = `Python could not go on: ${error.message}. Reload the page, and try again.`;
      if (isLatest()) this.say(error instanceof python.Stopped ? error.message : failed);
    } finally {
      clearTimeout(timer);
      if (isLatest()) this.#bar.hidden = this.#stop.hidden = true;
    }
  }
}
