// What a page runs when the site was built with its runtime.
import { addCommandButton, bringUpToDate } from "../course/commands.js";
import { addFolderButtons } from "../course/folder.js";
import { countHint, mark } from "../course/progress.js";
import { listStored } from "../course/stored.js";
import { addTaskButtons, editFile } from "../course/task.js";
import { keepPlace } from "./place.js";
import { makeProgramsRunnable } from "./programs.js";

const each = (selector, act) => [...document.querySelectorAll(selector)].map((place) => act(place));

each(".task", addTaskButtons);
each("[data-hint]", countHint);
each("[data-command]", addCommandButton);
each("[data-tasks]", mark);
each("#course-folder", addFolderButtons);
each("#stored", listStored);
keepPlace(Promise.all([makeProgramsRunnable(), ...each(".file", editFile)]));
if (document.querySelector(".mark")) bringUpToDate();
