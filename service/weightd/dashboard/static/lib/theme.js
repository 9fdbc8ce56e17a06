// Light or dark: the system's choice until the user makes one.

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

function apply() {
  root.dataset.theme = localStorage.getItem("weightd-theme") ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  localStorage.setItem("weightd-theme", root.dataset.theme === "dark" ? "light" : "dark");
  apply();
}

/** For canvases, which cannot read a style sheet's colours by themselves. */
export const themed = (name) => () => getComputedStyle(root).getPropertyValue(name);

system.addEventListener("change", apply);
apply();
