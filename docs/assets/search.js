// Put the places that define a name above the theme's search results. tools/sitegen/search.py
// writes the index, and says why the theme's search is not enough.
import { element, SITE } from "./dom.js";

const MOST_SHOWN = 8;
const CHINESE = /\p{Script=Han}/u;
// The ways in which a name may answer a query, from the best to the worst.
const MATCHES = [
  (name, query) => name === query,
  (name, query) => name.endsWith(`.${query}`),
  (name, query) => name.toLowerCase() === query.toLowerCase(),
  (name, query) => name.toLowerCase().endsWith(`.${query.toLowerCase()}`),
  (name, query) => CHINESE.test(query) && name.includes(query),
  (name, query) => CHINESE.test(name) && query.includes(name),
];

function find(entries, typed) {
  const query = typed.trim().replace(/^minicaffe[. ]/, "").replace(/\(\)?$/, "").replace(/^-+/, "--");
  const found = MATCHES.flatMap((matches) =>
    entries.filter(({ names }) => names.some((name) => matches(name, query))),
  );
  return [...new Set(found)].slice(0, MOST_SHOWN);
}

/** Make a result as the theme does, so that its arrow keys and Enter work on it. */
function result({ names, address, context }, place) {
  const className = "md-search-result__article md-typeset";
  const article = element("article", { className }, element("h2", {}, names[0]), context);
  article.dataset.mdScore = 1e9 - place; // Enter follows the highest score
  const href = new URL(address, SITE);
  const link = element("a", { className: "md-search-result__link", href, tabIndex: -1 }, article);
  return element("li", { className: "md-search-result__item" }, link);
}

export function showExactEntries() {
  const input = document.querySelector(".md-search__input");
  const list = element("ol", { className: "md-search-result__list exact", role: "presentation" });
  document.querySelector(".md-search-result__meta").after(list);
  let entries;
  async function show() {
    entries ??= fetch(new URL("search/entries.json", SITE)).then((response) => response.json());
    list.replaceChildren(...find(await entries, input.value).map(result));
  }
  input.addEventListener("focus", show);
  input.addEventListener("input", show);
}
