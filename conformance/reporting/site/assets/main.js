// The address after "#" is the page's whole state, so that every view can be linked to.

const TITLE = document.title;
const VIEWS = new Map([
  ["matrix", matrixView],
  ["findings", findingsView],
  ["history", historyView],
  ["target", targetView],
  ["badges", badgesView],
  ["environments", () => []],
]);
const filters = document.getElementById("filters");
const siteAddress = document.getElementById("address");
const fields = [...filters.querySelectorAll("[name]")];

function readState() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value);
  const state = Object.fromEntries(pairs);
  if (state.cell || state.target) state.view = "target";
  else if (state.view === "target" || !VIEWS.has(state.view)) state.view = "matrix";
  return state;
}

function render(state) {
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(state.view);
  }
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaCurrent = tab.dataset.tab === state.view ? "page" : null;
  }
  document.title = [state.cell ?? state.target, TITLE].filter(Boolean).join(" - ");
  document.getElementById("view").replaceChildren(...shown([VIEWS.get(state.view)(state)]));
}

function navigate() {
  const state = readState();
  for (const field of fields) field.value = state[field.name] ?? "";
  render(state);
  // The browser restores the position of a page that was visited before.
  if (history.state?.visited) return;
  history.replaceState({ visited: true }, "");
  scrollTo(0, 0);
  const cell = document.getElementById("cell");
  cell?.focus({ preventScroll: true });
  if (cell && cell.getBoundingClientRect().top > innerHeight * 0.7) cell.scrollIntoView();
}

function applyFilters() {
  const { view } = readState();
  const chosen = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  history.replaceState(history.state, "", address({ view: view !== "matrix" && view, ...chosen }));
  render(readState());
}

function badgesView() {
  // A space or a parenthesis would end the address in Markdown.
  const encoded = (character) => `%${character.charCodeAt(0).toString(16)}`;
  const typed = siteAddress.value.trim().replace(/[ ()<>"]/g, encoded);
  const root = typed ? typed.replace(/\/?$/, "/") : "SITE_URL/";
  for (const badge of document.querySelectorAll(".badge")) {
    badge.querySelector(".snippet")?.remove();
    badge.append(snippet(badge.dataset.markdown.replaceAll("(SITE_URL/", () => `(${root}`)));
  }
  return [];
}

function setUpTheme() {
  const button = document.getElementById("theme");
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    button.textContent = theme === "dark" ? "Light" : "Dark";
  };
  // Storage may be refused, as it is for files in some browsers. The theme then lasts for one visit.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => apply(stored((storage) => storage.conformanceTheme) ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", follow);
  button.addEventListener("click", () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    stored((storage) => (storage.conformanceTheme = theme));
    apply(theme);
  });
  follow();
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("reset", () => setTimeout(applyFilters));
siteAddress.addEventListener("input", badgesView);
if (location.protocol.startsWith("http")) siteAddress.value = new URL(".", location.href).href;
addEventListener("hashchange", navigate);
setUpTheme();
navigate();
