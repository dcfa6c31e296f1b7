// The parts of CodeMirror that the site uses. tools/fetch_runtime.py bundles them into one file.
export { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
export { python } from "@codemirror/lang-python";
export { bracketMatching, indentUnit, syntaxHighlighting } from "@codemirror/language";
export { diff } from "@codemirror/merge";
export { searchKeymap } from "@codemirror/search";
export { Transaction } from "@codemirror/state";
export { EditorView, keymap, lineNumbers } from "@codemirror/view";
export { classHighlighter } from "@lezer/highlight";
