// What a page runs when the site was built with its runtime.
import { makeProgramsRunnable } from "./programs.js";

makeProgramsRunnable();
