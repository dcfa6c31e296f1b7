// An editor for code: CodeMirror, which comes with the runtime and is loaded when first wanted.
import { SITE } from "../dom.js";

let library;

async function load() {
  const manifest = await fetch(new URL("runtime/manifest.json", SITE), { cache: "no-cache" });
  return import(new URL(`runtime/${(await manifest.json()).folder}editor.js`, SITE));
}

/** Make an editor. It calls `changed(text)` after each edit, and `run()` for Ctrl-Enter. */
export async function createEditor({ text, label, isPython, changed = () => {}, run }) {
  const cm = await (library ??= load());
  const view = new cm.EditorView({
    doc: text,
    extensions: [
      cm.keymap.of([{ key: "Mod-Enter", run: () => (run(), true) }, cm.indentWithTab]),
      cm.basicSetup,
      isPython ? cm.python() : [],
      cm.EditorView.lineWrapping,
      cm.indentUnit.of("    "),
      cm.syntaxHighlighting(cm.classHighlighter), // running.css gives it the theme's colours
      cm.EditorView.contentAttributes.of({ "aria-label": `${label}. To leave, press Escape, then Tab.` }),
      cm.EditorView.updateListener.of((update) => {
        const byReader = update.transactions.some((one) => one.docChanged && !one.isUserEvent("load"));
        if (byReader) changed(update.state.doc.toString());
      }),
    ],
  });
  return {
    dom: view.dom,
    focus: () => view.focus(),
    get text() {
      return view.state.doc.toString();
    },
    set text(insert) {
      const changes = { from: 0, to: view.state.doc.length, insert };
      if (insert !== this.text) view.dispatch({ changes, userEvent: "load" });
    },
  };
}
