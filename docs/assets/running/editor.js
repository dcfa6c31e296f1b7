// An editor for code: CodeMirror, which comes with the runtime and is loaded when first wanted.
// It indents a new line, and adds nothing else: it completes no name and closes no bracket.
import { button, element, SITE } from "../dom.js";
import * as storage from "./storage.js";
import { versionsPanel } from "./versions.js";

const NOT_LOADED = "The editor could not be downloaded. Your work is safe, and is shown above.";
const NOT_SAVED = "This browser is not saving your work: its storage is full or turned off. Copy your code before you leave. ";

let library;
let failures = 0;

async function load() {
  try {
    const manifest = await fetch(new URL("runtime/manifest.json", SITE), { cache: "no-cache" });
    // A browser remembers that an import failed, so each attempt needs an address of its own.
    return await import(new URL(`runtime/${(await manifest.json()).folder}editor.js?${failures}`, SITE));
  } catch {
    library = undefined;
    failures++;
  }
}

function createView(cm, draft, { label, isPython, run }) {
  let isFollowing = false;

  function save({ docChanged, changes, state }) {
    if (!docChanged || isFollowing) return;
    let deleted = 0;
    changes.iterChangedRanges((from, to) => (deleted += to - from));
    draft.save(state.doc.toString(), deleted);
  }

  const keys = [{ key: "Mod-Enter", run: () => (run?.click(), true) }, cm.indentWithTab];
  const view = new cm.EditorView({
    doc: draft.text,
    extensions: [
      cm.keymap.of([...keys, ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.searchKeymap]),
      [cm.history(), cm.lineNumbers(), cm.bracketMatching(), cm.EditorView.lineWrapping],
      isPython ? cm.python() : [],
      cm.indentUnit.of("    "),
      cm.syntaxHighlighting(cm.classHighlighter), // running.css gives it the theme's colours
      cm.EditorView.contentAttributes.of({ "aria-label": `${label}. To leave, press Escape, then Tab.` }),
      cm.EditorView.updateListener.of(save),
    ],
  });

  // Only what differs is changed, so the selection stays where it was. Ctrl+Z is for this tab's edits.
  storage.watch((stored, byAnotherTab) => {
    const [shown, text] = [view.state.doc.toString(), stored[draft.key] ?? draft.original];
    if (shown === text) return;
    const differences = cm.diff(shown, text, { timeout: 500 });
    const changes = differences.map(({ fromA, toA, fromB, toB }) => ({ from: fromA, to: toA, insert: text.slice(fromB, toB) }));
    isFollowing = true;
    view.dispatch({ changes, annotations: cm.Transaction.addToHistory.of(!byAnotherTab) });
    isFollowing = false;
  });
  return view;
}

function footer(draft, run) {
  const runs = run ? `Ctrl+Enter presses ${run.textContent}. ` : "";
  const keys = element("span", { className: "keys" }, `${runs}Tab indents. To leave the editor, press Esc and then Tab.`);
  const [opener, versions] = versionsPanel(draft);
  const room = element("a", { href: new URL("course/your-work/#what-is-stored", SITE), target: "_blank" }, "Make room");
  const warning = element("p", { className: "warning-line", role: "alert" }, NOT_SAVED, room);
  storage.watch(() => (warning.hidden = storage.isAllSaved()));
  return [element("div", { className: "editor-foot" }, keys, opener), versions, warning];
}

/**
 * Put an editor of a Draft in place of a listing, and return it, or undefined if it would not load.
 * `options` has its `label`, whether it `isPython`, and the button that Ctrl+Enter presses, `run`.
 */
export async function openEditor(listing, draft, options) {
  if (draft.isEdited) listing.querySelector("code").textContent = draft.text;
  const cm = await (library ??= load());
  if (!cm) {
    const again = button("Try again", () => (notice.remove(), openEditor(listing, draft, options)));
    const notice = element("p", { className: "warning-line", role: "alert" }, `${NOT_LOADED} `, again);
    listing.after(notice);
    return undefined;
  }
  const view = createView(cm, draft, options);
  listing.replaceWith(element("div", { className: "editor" }, view.dom, ...footer(draft, options.run)));
  return view;
}
