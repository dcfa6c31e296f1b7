// What a page runs when the site was built with its runtime.
import { addCommandButton } from "../course/commands.js";
import { addFolderButtons } from "../course/folder.js";
import { countHint, mark } from "../course/progress.js";
import { addEditor } from "../course/task.js";
import { makeProgramsRunnable } from "./programs.js";

const each = (selector, act) => document.querySelectorAll(selector).forEach((place) => act(place));

makeProgramsRunnable();
each(".task", addEditor);
each("[data-hint]", countHint);
each("[data-tasks]", (place) => mark(place.dataset.tasks.split(" "), place));
each("[data-command]", addCommandButton);
each("#course-folder", addFolderButtons);
