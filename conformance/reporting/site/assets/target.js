// The page of one target, and of one of its cells.

const ANSWERS = {
  pass: "Usable: every check that applies holds.",
  warn: "Usable, with a limit.",
  fail: "Not usable as it is.",
  error: "Unknown: a check could not run.",
  skip: "Unknown: its numbers were never compared with float32's.",
  [NOT_RUN]: "Unknown: this run left it out.",
};

function targetView(state) {
  const wanted = state.cell ? parseCellId(state.cell) : { name: state.target };
  const target = findTarget(wanted.name, state);
  if (!target) return notFound(state.cell ?? state.target, wanted.name);
  const cells = details(`target-${target.number}`);
  const id = state.cell && cellId(target.name, wanted);
  const selected = cells.find((cell) => cellId(target.name, cell) === id);
  const elsewhere = index.targets.filter(
    (other) => other !== target && other.name === target.name && other.library === target.library,
  );
  const otherLink = (other) => {
    const href = selected ? cellAddress(other, id) : targetAddress(other);
    return h("a", { href }, `${other.version ?? ""} on ${other.env}`);
  };
  return [
    h("p.crumbs", h("a", { href: "#" }, "Matrix"), " / ", h("a", { href: address({ library: target.library }) }, target.library)),
    h("h1", h("a", { href: targetAddress(target) }, target.name)),
    h("p.lede", release(target), ` (${platforms.get(target.env)})`, elsewhere.map((other, n) => [n ? ", " : ". Also checked: ", otherLink(other)])),
    id && !selected && h("p.notice", `This run has no cell ${state.cell}.`),
    h("div.answers", index.policies.filter((policy) => policy !== "float32").map((policy) => answer(target, cells, policy))),
    cells.length > 0 && h(
      "div.columns",
      h("div.grids", checkGrids(target, cells, selected)),
      h("div.panels", selected ? cellPanel(target, selected) : targetPanels(target, cells)),
    ),
  ];
}

function notFound(wanted, name) {
  return [
    h("h1", "Not in these results"),
    h("p.lede", "There is no ", h("code", wanted), " here. It may have been renamed, or its environment may have no data."),
    h("p", h("a", { href: address({ q: name ?? wanted }) }, "Search all environments for it")),
  ];
}

function answer(target, cells, policy) {
  const deciding = decidingCell(target, policy);
  const worst = cells.find((cell) => cellId("", cell) === cellId("", deciding)) ?? deciding;
  const unsettled = deciding.partial && ["pass", "warn"].includes(worst.status);
  const way = worst.workarounds?.[0];
  const link = (text) => h("a", { href: targetCellAddress(target, worst) }, text);
  return h(
    "section.card.answer",
    { "data-status": worst.status },
    h("h2", policy, " ", chip(worst.status)),
    h(
      "p",
      h("b", unsettled ? "Unknown: some checks did not run." : ANSWERS[worst.status]),
      " ",
      worst.status !== "pass" && worst.message && [link(worst.check), ": ", worst.message],
    ),
    way && h("p", link("Workaround"), ": ", way.summary, " ", h("small", way.checks)),
  );
}

function checkGrids(target, cells, selected) {
  const byId = new Map(cells.map((cell) => [cellId("", cell), cell]));
  const modes = index.modes.filter((mode) => cells.some((cell) => cell.mode === mode));
  const checks = index.checks.filter((check) => cells.some((cell) => cell.check === check));
  const entry = (place) => {
    const cell = byId.get(cellId("", place));
    if (!cell) return h("td", chip(NOT_RUN));
    const id = cellId(target.name, cell);
    const link = { href: cellAddress(target, id), "aria-label": `${id}: ${cell.status}`, title: cell.message };
    return h("td", h("a", { ...link, "aria-current": cell === selected }, chip(cell.status)));
  };
  const heading = (name) => h("th", { scope: "col" }, name.replace("mixed_", ""));
  return modes.map((mode) =>
    h(
      "table.checks",
      h("thead", h("tr", [modes.length > 1 ? mode : "Check", ...index.policies].map(heading))),
      h(
        "tbody",
        checks.map((check) =>
          h("tr", h("th", { scope: "row" }, check), index.policies.map((policy) => entry({ policy, check, mode }))),
        ),
      ),
    ),
  );
}

function cellHeading(target, cell) {
  const href = targetCellAddress(target, cell);
  const mode = index.modes.length > 1 && `, ${cell.mode}`;
  return h("h2", chip(cell.status), " ", h("a", { href }, `${cell.check} under ${cell.policy}`, mode));
}

function cellPanel(target, cell) {
  const measured = shown([plots(cell), numbers(cell)]);
  return h(
    "section.card.cell",
    { id: "cell", tabindex: -1 },
    cellHeading(target, cell),
    h("p.message", cell.message || (cell.status === "pass" && "Checked, and right.")),
    isNumber(cell.finding) && findingBody(cell),
    measured.length > 0 && [h("h3", "Measurements"), measured],
  );
}

/** With no cell chosen: each of the target's findings once, then whatever has a plot. */
function targetPanels(target, cells) {
  const findings = target.findings.map((number) => {
    const members = cells.filter((cell) => cell.finding === number);
    const cell = members.find((one) => cellId(target.name, one) === index.findings[number].mainCell) ?? worstOf(members);
    return h("section.card", cellHeading(target, cell), h("p.message", cell.message), findingBody(cell));
  });
  const plotted = cells
    .filter((cell) => cell.policy !== "float32")
    .map((cell) => [cell, plots(cell)])
    .filter(([, figures]) => figures.length)
    .map(([cell, figures]) => h("section.card", cellHeading(target, cell), figures));
  const panels = [...findings, ...plotted];
  return panels.length ? panels : h("p.muted", "No findings. Choose a cell to see what was checked.");
}
