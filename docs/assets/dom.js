// Making elements. Nothing on this site turns a string into HTML, so text always stays text.

/** The address of the site's home page, which may be below the root of its host. */
export const SITE = new URL("../", import.meta.url);

/** Make an element. Strings among the children become text. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(label, onclick, className = "") {
  return element("button", { type: "button", className: `action ${className}`, onclick }, label);
}

/** Join the names of the classes whose condition holds. */
export function classes(conditions) {
  return Object.keys(conditions).filter((name) => conditions[name]).join(" ");
}
