// The address after "#" is the page's whole state, so that every view can be linked to.

const TITLE = document.title;
const VIEWS = new Map([
  ["matrix", matrixView],
  ["findings", findingsView],
  ["history", historyView],
  ["class", classView],
  ["target", targetView],
  ["badges", badgesView],
  ["environments", () => []],
]);
const filters = document.getElementById("filters");
const fields = [...filters.querySelectorAll("[name]")];
const LISTS = filters.dataset.views.split(" ");
let chosen = {}; // the filters of the last list, which the other lists and the way back keep
let isPlaced = false; // whether the view is whole, and has been scrolled to its place

function readState() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value);
  const state = Object.fromEntries(pairs);
  if (state.cell || state.target) state.view = "target";
  else if (state.class) state.view = "class";
  else if (["target", "class"].includes(state.view) || !VIEWS.has(state.view)) state.view = "matrix";
  if (!index.policies.includes(state.policy)) delete state.policy;
  return state;
}

function listAddress(view) {
  return address({ view: view !== "matrix" && view, ...chosen });
}

function filledFields() {
  return Object.fromEntries(fields.filter((field) => field.value).map((field) => [field.name, field.value]));
}

function render() {
  const state = readState();
  if (LISTS.includes(state.view)) chosen = filledFields();
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(state.view);
  }
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaCurrent = tab.dataset.tab === state.view ? "page" : null;
    if (LISTS.includes(tab.dataset.tab)) tab.href = listAddress(tab.dataset.tab);
  }
  const count = Object.keys(chosen).filter((name) => name !== "q").length;
  filters.querySelector("summary").textContent = count ? `Filters (${count})` : "Filters";
  document.getElementById("question").textContent = `Can I train ${libraries.has(state.library) ? `the layers of ${state.library}` : "this layer"} in mixed precision?`;
  document.title = [state.cell ?? state.target ?? state.class ?? state.library, TITLE].filter(Boolean).join(" - ");
  Object.assign(paging, { earlier: history.state?.counts ?? [], counts: [] });
  const view = document.getElementById("view");
  view.replaceChildren(...shown([VIEWS.get(state.view)(state)]));
  view.ariaBusy = loading.size > 0;
  if (!isPlaced) place();
}

/** Go to where the visitor left this view, or else to its cell. Until it is whole, try again. */
function place() {
  isPlaced = loading.size === 0;
  if (history.state) return scrollTo(0, history.state.scroll);
  const cell = document.getElementById("cell");
  if (!cell) return;
  cell.focus({ preventScroll: true });
  if (cell.getBoundingClientRect().top > innerHeight * 0.7) cell.scrollIntoView();
}

function rememberPlace() {
  if (isPlaced) history.replaceState({ scroll: scrollY, counts: paging.counts }, "");
}

function navigate() {
  const state = readState();
  for (const field of fields) field.value = state[field.name] ?? "";
  unloadable.clear();
  isPlaced = false;
  scrollTo(0, 0);
  render();
}

function applyFilters() {
  chosen = filledFields();
  history.replaceState(null, "", listAddress(readState().view));
  isPlaced = true;
  render();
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
filters.querySelector("details").open = matchMedia("(min-width: 721px)").matches;
siteAddress.addEventListener("input", render);
if (location.protocol.startsWith("http")) siteAddress.value ||= new URL(".", location.href).href;
document.getElementById("measured").textContent = whenMeasured([...environments.keys()]);

// The browser would scroll before a list has its rows back.
history.scrollRestoration = "manual";
let resting;
addEventListener("scroll", () => {
  clearTimeout(resting);
  resting = setTimeout(rememberPlace, 400);
});
addEventListener("click", rememberPlace);
addEventListener("hashchange", navigate);
addEventListener("details", render);
setUpTheme();

// On a slow connection, a visitor may have typed before this script came.
const typed = filledFields();
const linked = readState();
if (Object.keys(typed).length && LISTS.includes(linked.view)) history.replaceState(null, "", address({ ...linked, ...typed }));
navigate();
