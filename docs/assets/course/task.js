// The editor and the buttons of one stage or exercise. tools/sitegen/course/tasks.py writes its data.
import { button, element } from "../dom.js";
import { createEditor } from "../running/editor.js";
import { Terminal } from "../running/terminal.js";
import { callCourse } from "./commands.js";
import { mark } from "./progress.js";
import * as storage from "./storage.js";

const NOT_SAVED = "This browser is not saving your work. Copy it somewhere safe before you leave the page.";
const NEW_STARTER = "The course has changed this starter since you began. Your file is as you left it.";

export async function addEditor(place) {
  const { task, key, given, seconds, demo, earlier } = place.dataset;
  const isStage = Boolean(demo);
  const listing = place.querySelector("pre");
  const starter = listing.querySelector("code").textContent;
  const terminal = new Terminal();

  function save(text) {
    const isOwn = text !== starter;
    storage.update({
      [`file:${key}`]: isOwn ? text : null,
      [`given:${key}`]: isOwn ? (storage.all()[`given:${key}`] ?? given) : null,
      // Stages share a file, and writing the next one does not take back the last one's pass.
      ...(isStage ? {} : { [`passed:${task}`]: null }),
    });
  }

  async function check(words) {
    const text = editor.text;
    const options = { words, doing: "Checking…", seconds: seconds * words.length };
    const reply = await callCourse(terminal, "check", options);
    if (!reply || editor.text === text) return;
    if (!isStage) storage.update({ [`passed:${task}`]: null });
    terminal.say("That is for the file as it was before your latest edit.");
  }

  const command = (...words) => callCourse(terminal, "command", { words });
  const skip = button("Skip", () => command("skip", task, ...(storage.all()[`skipped:${task}`] ? ["--undo"] : [])));
  const buttons = [
    seconds && button("Check", () => check([task]), "main"),
    earlier && button("Check earlier stages too", () => check([...earlier.split(" "), task])),
    demo && button("Run the demo", () => command("run", task)),
    skip,
    button("Start again", () => command("reset", task)),
  ].filter(Boolean);
  const warning = element("p", { className: "warning-line", role: "alert" });

  const editor = await createEditor({
    text: storage.all()[`file:${key}`] ?? starter,
    label: `Your file for ${task}`,
    isPython: key.endsWith(".py"),
    changed: save,
    run: () => seconds && check([task]),
  });
  listing.replaceWith(editor.dom);
  const actions = element("div", { className: "actions apart" }, ...buttons, mark([task]), terminal.controls);
  place.append(actions, warning, terminal.output);

  storage.watch((stored) => {
    editor.text = stored[`file:${key}`] ?? starter;
    skip.textContent = stored[`skipped:${task}`] ? "Stop skipping" : "Skip";
    const isOld = (stored[`given:${key}`] ?? given) !== given;
    warning.textContent = !storage.isAllSaved() ? NOT_SAVED : isOld ? NEW_STARTER : "";
  });
}
