// Calling tools/in_browser/course.py on the learner's work, and storing what it changes.
import { element } from "../dom.js";
import { Interpreter } from "../running/python.js";
import * as storage from "../running/storage.js";
import { Terminal } from "../running/terminal.js";
import { keepVersion } from "../running/versions.js";

const EDITED = "You edited a file meanwhile, so nothing was changed. Try again.";
const NO_ROOM = "Nothing was changed, because this browser's storage is full or turned off. “Your work” lists what it holds.";

/** Return the entries that make up the course folder, and if asked, the blocks that were edited on pages. */
export function learnersWork(withEdits = false) {
  const unwanted = withEdits ? /^version:/ : /^(edit|version):/;
  return Object.fromEntries(Object.entries(storage.all()).filter(([key]) => !unwanted.test(key)));
}

/** Return the learner's files whose key has some beginning, as one text. */
export function filesUnder(beginning) {
  return JSON.stringify(storage.starting(`file:${beginning}`));
}

/** Store what a command changed, or return why not. Its files change together or not at all. */
function store(changes, before) {
  const files = Object.keys(changes).filter((key) => /^(file|edit):/.test(key));
  if (!files.length) return storage.update(changes);
  const now = storage.all();
  if (files.some((key) => now[key] !== before[key])) return EDITED;
  if (!storage.commit(changes)) return NO_ROOM;
  for (const key of files) keepVersion(key, before[key]);
}

/** Call a function of course.py. `options` has its `words`, `files` or `withEdits`, and those of Terminal.call. */
export async function callCourse(terminal, name, { words = [], files = {}, withEdits, ...options } = {}) {
  const [stored, python] = [learnersWork(withEdits), Interpreter.fresh("in_browser.course")];
  const reply = await terminal.call(python, `course.${name}`, { stored, words, files }, options);
  python.end();
  if (!reply?.changes) return reply;
  terminal.output.classList.toggle("error", !reply.ok);
  const wasEdited = terminal.output.classList.contains("outdated");
  const refusal = store(reply.changes, stored);
  if (refusal) {
    terminal.clear(); // it tells of changes that were not made
    terminal.say(refusal);
    return undefined;
  }
  if (!wasEdited) terminal.settle();
  return reply;
}

/** Give `place` a button that runs the command in its `data-command`, such as a finale. */
export function addCommandButton(place) {
  const terminal = new Terminal(() => filesUnder(""));
  const [name, ...words] = place.dataset.command.split(" ");
  const run = terminal.button(place.dataset.label, () => callCourse(terminal, name, { words }), "main");
  place.append(element("div", { className: "actions apart" }, run, terminal.controls), terminal.output);
}

/** An older site did not note which text had passed. Have Python work that out, and migrate the files. */
export function bringUpToDate() {
  const stored = storage.all();
  if (storage.starting("passed:").every(([key]) => key.replace("passed:", "checked:") in stored)) return;
  const terminal = new Terminal();
  const doing = "Bringing your stored work up to date…";
  const run = terminal.button("Update", () => callCourse(terminal, "migrate", { doing }));
  document.querySelector("h1").after(element("div", { className: "actions apart" }, terminal.controls), terminal.output);
  run.click();
}
