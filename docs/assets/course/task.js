// The editors and the buttons of a stage or an exercise. tools/sitegen/course/tasks.py writes their data.
import { element } from "../dom.js";
import { Draft } from "../running/draft.js";
import { openEditor } from "../running/editor.js";
import * as storage from "../running/storage.js";
import { Terminal } from "../running/terminal.js";
import { callCourse, filesUnder } from "./commands.js";

const NEW_STARTER = "The course has changed this starter since you began. Your file is as you left it.";

/** Turn the listing of one of the course's files into an editor of the learner's copy. */
export function editFile(place) {
  const { key, given } = place.dataset;
  const listing = place.querySelector("pre");
  const draft = new Draft(`file:${key}`, listing.querySelector("code").textContent, { [`given:${key}`]: given });
  const note = place.querySelector(".warning-line"); // which has said until now that this is only the starter
  note.textContent = NEW_STARTER;
  storage.watch((stored) => (note.hidden = (stored[`given:${key}`] ?? given) === given));
  const run = place.closest(".task")?.querySelector(".main");
  return openEditor(listing, draft, { label: `Your ${key.split("/").at(-1)}`, isPython: key.endsWith(".py"), run });
}

export function addTaskButtons(place) {
  const { task, reads, seconds, demo, earlier, question } = place.dataset;
  const terminal = new Terminal(() => filesUnder(reads));
  const command = (...words) => callCourse(terminal, "command", { words });
  const check = (words, limit) => callCourse(terminal, "check", { words, doing: "Checking…", seconds: Number(limit) });

  const skip = terminal.button("Skip", () => command("skip", task, ...(storage.get(`skipped:${task}`) ? ["--undo"] : [])));
  storage.watch((stored) => (skip.textContent = stored[`skipped:${task}`] ? "Stop skipping" : "Skip"));
  const buttons = [
    seconds && terminal.button("Check", () => check([task], seconds), "main"),
    seconds && earlier && terminal.button("Check earlier stages too", () => check([...earlier.split(" "), task], Infinity)),
    demo && terminal.button("Run the demo", () => command("run", task)),
    skip,
    terminal.button("Start again", () => confirm(question) && command("reset", task)),
  ].filter(Boolean);
  const mark = place.querySelector(".mark");
  const actions = element("div", { className: "actions apart" }, ...buttons, mark, terminal.controls);
  place.append(actions, terminal.output);
}
