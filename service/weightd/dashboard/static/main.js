// Shows the page that the address names.
import { render } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { h } from "./lib/dom.js";
import { useEvent } from "./lib/hooks.js";
import { askForKey } from "./lib/key.js";
import { toggleTheme } from "./lib/theme.js";
import { CreatePage } from "./pages/create.js";
import { ModelPage } from "./pages/model.js";
import { ModelsPage } from "./pages/models.js";

function App() {
  useEvent("hashchange");
  const [section, name, tab] = location.hash.split("/").slice(1);
  useLayoutEffect(() => {
    document.title = name ? `${name} · weightd` : "weightd";
  }, [name]);
  if (section === "models" && name) return h(ModelPage, { key: name, name, tab });
  return h(section === "new" ? CreatePage : ModelsPage);
}

document.querySelector("#theme")?.addEventListener("click", toggleTheme);
document.querySelector("#key")?.addEventListener("click", async () => {
  if (await askForKey()) location.reload();
});
// A file that misses its target would replace the page.
const ignoreFiles = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
addEventListener("dragover", ignoreFiles);
addEventListener("drop", ignoreFiles);
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
main.replaceChildren();
render(h(App), main);
