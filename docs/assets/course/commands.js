// Calling tools/in_browser/course.py on the learner's work, and storing what it changes.
import { button, element } from "../dom.js";
import { Terminal } from "../running/terminal.js";
import * as storage from "./storage.js";

/** Call a function of course.py. `options` has its `words` or `files`, and those of Terminal.call. */
export async function callCourse(terminal, name, { words = [], files = {}, ...options }) {
  const stored = storage.all();
  const reply = await terminal.call(`course.${name}`, { stored, words, files }, options);
  if (!reply?.changes) return reply;
  terminal.output.classList.toggle("error", !reply.ok);
  const now = storage.all();
  const wasEdited = (key) => key.startsWith("file:") && now[key] !== stored[key];
  if (Object.keys(reply.changes).some(wasEdited)) {
    terminal.say("You edited a file meanwhile, so nothing was changed. Try again.");
    return undefined;
  }
  storage.update(reply.changes);
  return reply;
}

/** Give `place` a button that runs the command in its `data-command`, such as a finale. */
export function addCommandButton(place) {
  const terminal = new Terminal();
  const words = place.dataset.command.split(" ");
  const run = button(place.dataset.label, () => callCourse(terminal, "command", { words }), "main");
  place.append(element("div", { className: "actions apart" }, run, terminal.controls), terminal.output);
}
