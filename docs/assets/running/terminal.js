// The place where a call of Python shows itself: its progress, its output and a Stop button.
import { button, element } from "../dom.js";
import { Stopped } from "./python.js";
import * as storage from "./storage.js";

const OUTDATED = "Output of the code as it was before your latest edit";

export class Terminal {
  #heading = element("div", { className: "heading" });
  #text = element("samp");
  #scroller = element("pre", { tabIndex: 0 }, this.#text);
  #bar = element("progress", { hidden: true, ariaLabel: "Loading Python" });
  #status = element("span", { className: "status", role: "status" });
  #clock = element("span", { className: "status", role: "timer" });
  #stop = Object.assign(button("Stop", () => this.#python.end()), { hidden: true });
  #again = Object.assign(button("Try again", () => this.#pressed()), { hidden: true });
  #python; // the interpreter of the call that is running
  #pressed; // what the latest button did
  #code;
  #ran; // the code that made the output
  #title = "";
  #scrolling;

  /** `controls` belongs in a row of buttons, and `output` below that row. */
  controls = element("span", { className: "running" }, this.#stop, this.#bar, this.#status, this.#clock, this.#again);
  output = element("div", { className: "output live", hidden: true }, this.#heading, this.#scroller);

  /** `code()` returns all the text on which the output depends. */
  constructor(code = () => "") {
    this.#code = code;
    storage.watch(() => this.#showHeading());
  }

  /** Make a button whose `action` calls Python here, and can be tried again if that fails. */
  button(label, action, className) {
    return button(label, () => (this.#pressed = action)(), className);
  }

  say(status) {
    this.#status.textContent = status;
  }

  /** Take the output to be about the code as it is now. */
  settle() {
    this.#ran = this.#code();
    this.#showHeading();
  }

  #showHeading() {
    const isOutdated = this.#ran !== undefined && this.#ran !== this.#code();
    this.output.classList.toggle("outdated", isOutdated);
    this.#heading.textContent = isOutdated ? OUTDATED : this.#title;
  }

  #print(text) {
    this.output.hidden = false;
    this.#text.append(text);
    this.#scrolling ??= requestAnimationFrame(() => {
      this.#scrolling = undefined;
      if (this.#python) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    });
  }

  /** Show nothing, and end the call that is running. */
  clear() {
    this.#python?.end();
    this.#python = this.#ran = undefined;
    this.#text.replaceChildren();
    this.output.hidden = this.#bar.hidden = this.#stop.hidden = this.#again.hidden = true;
    this.output.classList.remove("error");
    this.#status.textContent = this.#clock.textContent = "";
  }

  /** Call an Interpreter, for at most `seconds`. If that gives no result, say why and return undefined. */
  async call(python, name, argument, { doing = "Running…", seconds = Infinity } = {}) {
    this.clear();
    this.#python = python;
    this.#title = "Output, from your browser";
    this.settle();
    this.say("Starting Python…");
    this.#bar.removeAttribute("value");
    this.#bar.hidden = this.#stop.hidden = false;
    let [ticking, detail] = [undefined, ""];
    const tick = (start) => {
      const elapsed = Math.round((Date.now() - start) / 1000);
      this.#clock.textContent = [`${elapsed} s`, detail].filter(Boolean).join(", ");
      if (elapsed > seconds) python.end(new Stopped(`Stopped after ${seconds} seconds. Look for a loop that never ends.`));
    };
    try {
      const result = await python.call(name, argument, {
        progress: (share) => (this.#bar.value = share),
        printed: (text) => this.#print(text),
        doing: (text) => (detail = text),
        started: () => {
          this.#bar.hidden = true;
          this.say(doing);
          ticking = setInterval(tick, 1000, Date.now());
        },
      });
      this.say("");
      return result;
    } catch (error) {
      if (this.#python !== python) return undefined;
      this.say(error.message);
      this.#again.hidden = error instanceof Stopped;
      this.#title = "Output, up to where it stopped";
      this.#showHeading();
    } finally {
      clearInterval(ticking);
      if (this.#python === python) {
        this.#python = undefined;
        this.#bar.hidden = this.#stop.hidden = true;
        this.#clock.textContent = "";
      }
    }
  }
}
