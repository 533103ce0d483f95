// The page of a class, of one of its targets, and of one of that target's cells.

const ANSWERS = {
  pass: "Usable: every check that applies holds.",
  warn: "Usable, with a limit.",
  fail: "Not usable as it is.",
  error: "Unknown: a check could not run.",
  skip: "Unknown: its numbers were never compared with float32's.",
  [NOT_RUN]: "Unknown: this run left it out.",
};

function classView(state) {
  const named = targets.filter((target) => target.className === state.class && (!state.library || target.library === state.library));
  if (!named.length) return notFound(state.class, state.class);
  const isFirst = (target) => (state.version ? target.version === state.version : target.current);
  const releases = groupsOf(named, releaseName).sort(([a], [b]) => isFirst(b) - isFirst(a));
  const [group] = releases;
  const table = (some, id) => {
    const rows = variantsOf(some)
      .map((variant) => ({ group: variant, cells: index.policies.map((policy) => worstCell(variant, policy)) }))
      .sort((a, b) => rank(worstOf(a.cells).status) - rank(worstOf(b.cells).status));
    return [h("h2.tally", `${plural(rows.length, "variant")} in ${releaseName(some[0])}`), verdictTable("Variant", rows, index.policies, id)];
  };
  return [
    crumbs(group[0]),
    h("h1", state.class),
    provenance(group),
    h("div.answers", MIXED.map((policy) => classAnswer(group, policy))),
    releases.map((some) => table(some, some === group && "variants")),
  ];
}

function classAnswer(group, policy) {
  const cells = variantsOf(group).map((variant) => worstCell(variant, policy));
  const worst = worstCell(group, policy);
  const count = cells.filter((cell) => cell.status === worst.status).length;
  const link = worst.check && worst.status !== "pass" && h("a", { href: targetCellAddress(worst.target, worst) }, worst.target.name);
  const share = count < cells.length ? `That is so for ${count} of ${cells.length} variants` : "That is so for every variant";
  const words = cells.length > 1 ? [share, link && [", such as ", link], "."] : link && ["See ", link, "."];
  return answerCard(policy, worst, words, onlyEagerNote(group, worst));
}

function onlyEagerNote(group, { status }) {
  const isOnlyEager = group.every((target) => target.worst.every((cell) => cell.mode === "eager"));
  return isOnlyEager && ["pass", "warn"].includes(status) && h("p.muted", "It was checked in eager mode, on a few inputs. A compiled fit() or other inputs can still break it.");
}

function answerCard(policy, { status, partial }, words, ...more) {
  const isUnsettled = partial && ["pass", "warn"].includes(status);
  const answer = h("b", isUnsettled ? "Unknown: some checks did not run." : ANSWERS[status]);
  return h("section.card.answer", { "data-status": status }, h("h2", policy, " ", chip(status)), h("p", answer, " ", words), more);
}

function crumbs({ library }, ...more) {
  const links = [h("a", { href: listAddress("matrix") }, "Matrix"), h("a", { href: address({ library }) }, library), ...more];
  return h("p.crumbs", links.map((link, n) => [n > 0 && " / ", link]));
}

function provenance(group, ...more) {
  const path = group.find((target) => target.path)?.path;
  return h(
    "p.lede",
    `${releaseName(group[0])}, with ${platformsOf(group)}. ${whenMeasured(group.map((target) => target.env))} `,
    path ? ["Import path: ", h("code", path), "."] : "No import path is recorded.",
    more,
  );
}

function targetView(state) {
  const wanted = state.cell ? parseCellId(state.cell) : { name: state.target };
  const target = findTarget(wanted.name, state);
  if (!target) return notFound(state.cell ?? state.target, wanted.name);
  const id = state.cell && cellId(target.name, wanted);
  const family = targets.filter((other) => other !== target && other.library === target.library && other.className === target.className);
  const otherLink = (other) => h("a", { href: id ? cellAddress(other, id) : targetAddress(other) }, `${other.version ?? ""} in ${other.env}`);
  const elsewhere = family.filter((other) => other.name === target.name).map(otherLink);
  const heading = [
    crumbs(target, h("a", { href: classAddress(target) }, target.className)),
    h("h1", h("a", { href: targetAddress(target) }, target.name)),
    provenance([target], elsewhere.length > 0 && [" Also checked: ", withCommas(elsewhere), "."]),
    variantsNotice(target, family.filter((other) => other.name !== target.name && other.version === target.version)),
  ];
  const data = targetDetails(target);
  if (!data) return [heading, notLoaded(target.number)];
  const { cells } = data;
  const selected = cells.find((cell) => cellId(target.name, cell) === id);
  return [
    heading,
    id && !selected && h("p.notice", `This run has no cell ${state.cell}.`),
    h("div.answers", MIXED.map((policy) => answer(target, cells, policy))),
    cells.length > 0 && h(
      "div.columns",
      h("div.grids", checkGrids(target, cells, selected)),
      h("div.panels", selected ? cellPanel(target, selected, data) : targetPanels(target, data)),
    ),
  ];
}

/** A sound target must not pass for a sound class. */
function variantsNotice(target, others) {
  const variants = variantsOf(others);
  const failing = variants.filter((variant) => MIXED.some((policy) => worstCell(variant, policy).status === "fail")).length;
  const link = h("a", { href: classAddress(target) }, plural(variants.length, "other variant"));
  return variants.length > 0 && h(failing ? "p.notice" : "p", `${target.className} has `, link, failing > 0 && `, of which ${plural(failing, "fails", "fail")}`, ".");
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
  const way = worst.workarounds?.[0];
  const link = (text) => h("a", { href: targetCellAddress(target, worst) }, text);
  return answerCard(
    policy,
    deciding,
    worst.status !== "pass" && worst.message && [link(worst.check), ": ", worst.message],
    way ? h("p", link("Workaround"), ": ", way.summary.replace(/\.?$/, ". "), h("small", way.checks)) : worst.status === "fail" && h("p", "No workaround is known."),
    onlyEagerNote([target], deciding),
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

function cellPanel(target, cell, data) {
  const measured = shown([plots(cell), numbers(cell)]);
  return h(
    "section.card.cell",
    { id: "cell", tabindex: -1 },
    cellHeading(target, cell),
    h("p.message", cell.message || (cell.status === "pass" && "Checked, and right.")),
    cell.finding && findingBody(target, cell, data),
    measured.length > 0 && [h("h3", "Measurements"), measured],
  );
}

/** With no cell chosen: each of the target's findings once, then whatever has a plot or a cost. */
function targetPanels(target, data) {
  const { cells } = data;
  const findings = Object.entries(data.findings).map(([number, finding]) => {
    const members = cells.filter((cell) => cell.finding === number);
    const cell = members.find((one) => cellId(target.name, one) === finding.cells[0]) ?? worstOf(members);
    return h("section.card", cellHeading(target, cell), h("p.message", cell.message), findingBody(target, cell, data));
  });
  const plotted = cells
    .filter((cell) => cell.policy !== "float32")
    .map((cell) => [cell, shown([plots(cell), isNumber(cell.measurements?.memory_ratio) && numbers(cell)])])
    .filter(([, figures]) => figures.length)
    .map(([cell, figures]) => h("section.card", cellHeading(target, cell), figures));
  const panels = [...findings, ...plotted];
  return panels.length ? panels : h("p.muted", "No findings. Choose a cell to see what was checked.");
}
