// Downloading the learner's work as a course folder, and uploading one.
import { element } from "../dom.js";
import { Terminal } from "../running/terminal.js";
import { callCourse } from "./commands.js";

// A folder may hold a virtual environment or a repository's history, which are no part of a course.
const NOT_WANTED = /\/(\.|__pycache__\/|site-packages\/)/;

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: reject });
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.readAsDataURL(file);
  });
}

async function download(terminal) {
  const zip = await callCourse(terminal, "download", { withEdits: true, doing: "Packing…" });
  if (!zip) return;
  const bytes = Uint8Array.from(atob(zip), (letter) => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/zip" }));
  element("a", { href, download: "course.zip" }).click();
  terminal.say("Your browser has course.zip.");
}

function uploadButton(terminal, label, properties) {
  const input = element("input", { type: "file", hidden: true, ariaLabel: label, ...properties });
  input.onchange = async () => {
    const files = {};
    for (const file of input.files) {
      if (!NOT_WANTED.test(file.webkitRelativePath)) files[file.webkitRelativePath || file.name] = await inBase64(file);
    }
    input.value = ""; // so that the same file can be chosen again
    await callCourse(terminal, "upload", { files, withEdits: true, doing: "Reading…" });
  };
  return [terminal.button(label, () => input.click()), input];
}

export function addFolderButtons(place) {
  const terminal = new Terminal();
  const buttons = [
    terminal.button("Download course.zip", () => download(terminal), "main"),
    ...uploadButton(terminal, "Upload a zip", { accept: ".zip" }),
    ...uploadButton(terminal, "Upload a folder", { webkitdirectory: true }),
  ];
  place.append(element("div", { className: "actions apart" }, ...buttons, terminal.controls), terminal.output);
}
