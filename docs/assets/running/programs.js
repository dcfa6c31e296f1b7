// Run and Edit, for the blocks that tools/sitegen/markup.py marks as the steps of a program, and for
// the course's trials, which are blocks that run on the learner's own code.
import { filesUnder, learnersWork } from "../course/commands.js";
import { button, element, SITE } from "../dom.js";
import { Draft } from "./draft.js";
import { openEditor } from "./editor.js";
import { Interpreter } from "./python.js";
import * as storage from "./storage.js";
import { Terminal } from "./terminal.js";

const SLOW_SECONDS = 10;
const REMEMBERED = "The slow blocks above were not run again, so what your earlier runs changed is still in memory.";
const NOT_REDRAWN = "This picture is hidden, since it is of the code before your edits. A browser cannot draw it again.";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Some steps that continue each other. After a slow run it keeps the interpreter, to go on from there. */
class Program {
  steps = [];
  #kept;

  /** Return how many steps the kept interpreter has run as they now stand, if that saves much time. */
  #reusable(texts) {
    if (!this.#kept?.python.isAlive) return 0;
    const count = texts.findIndex((text, index) => text !== this.#kept.texts[index] || index === texts.length - 1);
    return sum(this.#kept.seconds.slice(0, count)) > SLOW_SECONDS ? count : 0;
  }

  forget() {
    this.#kept?.python.end();
  }

  async run(step) {
    const steps = step.chain.map((one) => one.describe());
    const { trial } = step.block.dataset;
    const texts = step.chain.map((one) => one.code());
    const first = trial ? 0 : this.#reusable(texts);
    if (!first) this.forget();
    const python = first ? this.#kept.python : Interpreter.fresh(trial ? "in_browser.course" : "minicaffe.cli");
    this.#kept = undefined;
    const result = await (trial
      ? step.terminal.call(python, "course.trial", { stored: learnersWork(), task: trial, steps })
      : step.terminal.call(python, "programs.run", { steps, first }));
    if (result && !trial && sum(result.seconds) > SLOW_SECONDS) this.#kept = { python, texts, seconds: result.seconds };
    else python.end();
    return result && { ...result, isRemembered: first > 0 };
  }
}

class Step {
  #isOpen = false;
  #lacksLibrary = false;

  constructor(block, program) {
    const original = block.querySelector("code").textContent.trimEnd();
    const page = location.pathname.slice(SITE.pathname.length).replace(/index\.html$/, "");
    // Named by its text, so that an edit never lands on another block when the page is rewritten.
    this.draft = new Draft(`edit:${page}#${storage.fingerprint(program.steps.length + original)}`, original);
    program.steps.push(this);
    Object.assign(this, { block, program, chain: [...program.steps] });
    this.built = document.getElementById(`${block.id}-ran`); // its output when the site was built
    const { kind, lacks } = block.dataset;
    if (lacks && kind !== "file") {
      const why = `This needs ${lacks}, so it cannot run in the browser.`;
      block.after(element("div", { className: "actions status" }, why));
    } else if (!lacks) {
      this.#addButtons(kind !== "file");
    }
    storage.watch(() => this.#refresh());
  }

  #addButtons(canRun) {
    const terminal = (this.terminal = new Terminal(() => this.code()));
    this.runButton = canRun ? terminal.button("Run", () => this.#run(), "main") : undefined;
    this.afreshButton = terminal.button("Run from the start", () => (this.program.forget(), this.#run()));
    this.afreshButton.hidden = true;
    this.editButton = button("Edit", async () => (await this.#open())?.focus());
    this.undoButton = button("Undo my edits", () => this.#undo());
    const buttons = [this.runButton, this.editButton, this.undoButton, this.afreshButton].filter(Boolean);
    this.block.after(element("div", { className: "actions" }, ...buttons, terminal.controls), terminal.output);
  }

  /** Return all the code on which this step's output depends. */
  code() {
    const own = this.chain.map((step) => step.draft.text);
    return JSON.stringify([own, this.block.dataset.trial && filesUnder("")]);
  }

  get isAsBuilt() {
    return !this.chain.some((step) => step.draft.isEdited);
  }

  describe() {
    const { kind, file = "", fails } = this.block.dataset;
    return { kind, file, fails: Boolean(fails), text: this.draft.text };
  }

  #refresh() {
    const hasOwnOutput = this.terminal?.output.hidden === false && !this.#lacksLibrary;
    if (this.built) this.built.hidden = !this.isAsBuilt || hasOwnOutput;
    if (!this.terminal) return;
    this.undoButton.hidden = !this.draft.isEdited;
    if (!this.#isOpen && (this.draft.isEdited || this.block.dataset.open)) this.opening = this.#open();
  }

  #open() {
    this.#isOpen = this.editButton.hidden = true;
    const options = { label: "The block's code", isPython: this.block.dataset.kind === "python", run: this.runButton };
    return openEditor(this.block.querySelector("pre"), this.draft, options);
  }

  #undo() {
    for (const step of this.program.steps.slice(this.chain.length - 1)) step.terminal?.clear();
    this.draft.replace(this.draft.original);
    this.runButton?.focus();
  }

  async #run() {
    this.afreshButton.hidden = true;
    const result = await this.program.run(this);
    this.#lacksLibrary = Boolean(result?.lacks);
    this.#refresh();
    if (!result) return;
    this.terminal.output.classList.toggle("error", result.failed);
    this.afreshButton.hidden = !result.isRemembered;
    const ending = result.failed ? "It ended with an error." : "Done.";
    if (result.lacks) this.terminal.say(`This needs ${result.lacks}, which the browser's Python lacks.`);
    else this.terminal.say(result.isRemembered ? `${ending} ${REMEMBERED}` : ending);
  }
}

/** Show a picture only while the steps that made it are as they were when it was drawn. */
function guardPicture(picture, step) {
  const note = element("p", { className: "not-run" }, NOT_REDRAWN);
  picture.after(note);
  storage.watch(() => (picture.hidden = !(note.hidden = step.isAsBuilt)));
}

/** Return a promise that the editors of the blocks that were edited earlier are open. */
export function makeProgramsRunnable() {
  const programs = {};
  for (const place of document.querySelectorAll("[data-program]")) {
    const program = (programs[place.dataset.program] ??= new Program());
    if (!place.matches(".picture")) new Step(place, program);
    else if (program.steps.length) guardPicture(place, program.steps.at(-1));
  }
  return Promise.all(Object.values(programs).flatMap(({ steps }) => steps.map((step) => step.opening)));
}
