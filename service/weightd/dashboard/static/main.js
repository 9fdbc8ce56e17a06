// Shows the page that the address names.
import { fill, h, problem } from "./lib/dom.js";
import { askForKey } from "./lib/key.js";
import { toggleTheme } from "./lib/theme.js";
import { createPage } from "./pages/create.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";

const main = document.querySelector("main");
let visit = new AbortController();

/** Each page gets a signal that fires when it is left, to end its polling and free its charts. */
async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [section, name, tab] = location.hash.split("/").slice(1);
  main.ariaBusy = "true";
  let page;
  try {
    if (section === "models" && name) page = await modelPage(name, tab, signal, show);
    else page = await (section === "new" ? createPage() : modelsPage(signal));
  } catch (error) {
    page = [problem(error), h("a", { href: "#/" }, "All models")];
  }
  if (signal.aborted) return;
  const hadFocus = main.contains(document.activeElement);
  fill(main, page);
  main.ariaBusy = "false";
  document.title = name ? `${name} · weightd` : "weightd";
  if (hadFocus) (main.querySelector("[aria-current]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", show);
document.querySelector("#theme").addEventListener("click", toggleTheme);
document.querySelector("#key").addEventListener("click", async () => (await askForKey()) && show());
// A file that misses its target would replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(
    type,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
show();
