// The parts of CodeMirror that the site uses. tools/fetch_runtime.py bundles them into one file.
export { basicSetup, EditorView } from "codemirror";
export { indentWithTab } from "@codemirror/commands";
export { python } from "@codemirror/lang-python";
export { indentUnit, syntaxHighlighting } from "@codemirror/language";
export { keymap } from "@codemirror/view";
export { classHighlighter } from "@lezer/highlight";
