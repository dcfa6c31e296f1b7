// Run and Edit, for the blocks that tools/sitegen/markup.py marks as the steps of a program.
import { button, element } from "../dom.js";
import { createEditor } from "./editor.js";
import { Terminal } from "./terminal.js";

class Step {
  #editor;

  /** `earlier` are the steps that this one continues. */
  constructor(block, earlier) {
    this.block = block;
    this.earlier = earlier;
    this.listing = block.querySelector("pre");
    this.original = block.querySelector("code").textContent.trimEnd();
    this.built = document.getElementById(`${block.id}-ran`); // its output when the site was built
    const { kind, lacks } = block.dataset;
    if (lacks && kind !== "file") {
      const why = `This needs ${lacks}, so it cannot run in the browser.`;
      block.after(element("div", { className: "actions status" }, why));
    } else if (!lacks) {
      this.#addButtons(kind !== "file");
    }
  }

  #addButtons(canRun) {
    this.terminal = new Terminal();
    this.editButton = button("Edit", () => this.edit());
    this.undoButton = button("Undo my edits", () => this.undo());
    this.undoButton.hidden = true;
    const run = canRun ? [button("Run", () => this.run(), "main")] : [];
    const buttons = [...run, this.editButton, this.undoButton, this.terminal.controls];
    this.block.after(element("div", { className: "actions" }, ...buttons), this.terminal.output);
  }

  describe() {
    const { kind, file = "", fails } = this.block.dataset;
    return { kind, file, fails: Boolean(fails), text: this.#editor?.text ?? this.original };
  }

  async edit() {
    this.editButton.hidden = true;
    const { kind } = this.block.dataset;
    const run = () => kind === "file" || this.run();
    const [label, isPython] = ["The block's code", kind === "python"];
    this.#editor = await createEditor({ text: this.original, label, isPython, run });
    this.listing.hidden = true;
    this.listing.after(this.#editor.dom);
    this.undoButton.hidden = false;
    this.#editor.focus();
  }

  undo() {
    this.#editor.dom.remove();
    this.#editor = undefined;
    this.terminal.clear();
    this.undoButton.hidden = true;
    this.listing.hidden = this.editButton.hidden = this.built.hidden = false;
    this.editButton.focus();
  }

  async run() {
    const steps = [...this.earlier, this].map((step) => step.describe());
    const doing = this.earlier.length ? "Running the earlier blocks, then this one…" : "Running…";
    const result = await this.terminal.call("programs.run", steps, { doing });
    this.built.hidden = result ? !result.lacks : !this.terminal.output.hidden;
    if (!result) return;
    this.terminal.output.classList.toggle("error", result.failed);
    if (result.lacks) this.terminal.say(`This needs ${result.lacks}, which the browser's Python lacks.`);
    else this.terminal.say(result.failed ? "It ended with an error." : "Done.");
  }
}

export function makeProgramsRunnable() {
  const programs = {};
  for (const block of document.querySelectorAll(".step")) {
    const steps = (programs[block.dataset.program] ??= []);
    steps.push(new Step(block, [...steps]));
  }
}
