// The three lists that the filters apply to: classes, findings and history.

const ENTRIES_SHOWN = 20;
const CHANGES_SHOWN = 25;

function nothingMatches(state) {
  const clear = h("a", { href: address({ view: state.view !== "matrix" && state.view }) }, "Clear the filters");
  return otherReleases(state) || h("p.empty", "Nothing matches. ", clear);
}

function tally(text) {
  return h("h2.tally", { role: "status" }, text);
}

function passesFilters({ policy, mode, status }, cell) {
  return (!policy || cell.policy === policy) && (!mode || cell.mode === mode) && (!status || cell.status === status);
}

function matrixView(state) {
  const words = wordsOf(state.q);
  // Names and causes are searched at once, and messages and files as soon as they are there.
  const lacksMessages = words.length > 0 && !allFindings();
  const policies = state.policy ? [state.policy] : index.policies;
  const isAskedFor = ({ className }) => words.some((word) => word.split(".").pop() === className.toLowerCase());
  const rows = classRows(matchingTargets(state, words), state)
    .map((row) => ({ ...row, cells: policies.map((policy) => worstCell(row.group, policy, state.mode)) }))
    .filter(({ cells }) => !state.status || cells.some((cell) => cell.status === state.status))
    .map((row) => ({ ...row, first: row.group[0], rank: rank(worstOf(row.cells).status) }))
    .sort((a, b) => isAskedFor(b.first) - isAskedFor(a.first) || b.first.current - a.first.current || a.rank - b.rank);
  const count = groupsOf(rows, ({ first }) => `${first.library} ${first.className}`).length;
  const releases = distinct(rows.map(({ first }) => releaseName(first))).length;
  return [
    librariesPart(state),
    tally(plural(count, "class", "classes") + (releases > 1 ? `, in ${releases} releases` : "")),
    uncheckedMatches(state, words),
    rows.length ? verdictTable("Class", rows, policies, "targets") : !lacksMessages && nothingMatches(state),
    lacksMessages && notLoaded("findings"),
  ];
}

/** A row for each class in each release. A search that finds only some variants lists those. */
function classRows(found, state) {
  const keyOf = (target) => `${releaseName(target)} ${target.className}`;
  const inPlace = groupsOf(targets.filter((target) => isInPlace(state, target)), keyOf);
  const sizes = new Map(inPlace.map((group) => [keyOf(group[0]), variantsOf(group).length]));
  return groupsOf(found, keyOf).flatMap((group) => {
    const variants = variantsOf(group);
    if (variants.length < sizes.get(keyOf(group[0]))) return variants.map((some) => ({ group: some, note: releaseName(some[0]) }));
    const note = releaseName(group[0]) + (variants.length > 1 ? `, ${variants.length} variants` : "");
    return [{ group, note, name: group[0].className, href: group.length > 1 ? classAddress(group[0]) : undefined }];
  });
}

function variantsOf(group) {
  return groupsOf(group, (target) => target.name);
}

/** Without a `name` and an `href`, a row is one variant, and leads to where that does worst. */
function verdictTable(heading, rows, policies, id) {
  const verdict = (cell) => {
    if (cell.status === NOT_RUN) return h("td", chip(NOT_RUN));
    const href = cell.status === "pass" ? targetAddress(cell.target) : targetCellAddress(cell.target, cell);
    const remark = [cell.cause, cell.partial && "partial"].filter(Boolean).join(", ");
    return h("td", { "data-policy": cell.policy }, h("a.verdict", { href }, chip(cell.status), remark && h("small", remark)));
  };
  const row = ({ group, cells, note, name = group[0].name, href = targetAddress(worstOf(cells).target) }) => {
    const where = h("small", [note, platformsOf(group)].filter(Boolean).join("; "));
    return h("tr", h("th", { scope: "row" }, h("a", { href }, name), where), cells.map(verdict));
  };
  const body = h("tbody");
  const more = paged(body, rows, row);
  return [h("table.matrix", { id }, tableHead([heading, ...policies]), body), more];
}

/** Each finding is told by the first of its cells that the filters select. */
function findingsView(state) {
  const words = wordsOf(state.q);
  const isSelected = (member) =>
    isInPlace(state, member.target) && passesFilters(state, member) && hasWords(words, searchableTarget(member.target), [member.text]);
  const findings = allFindings()
    ?.map(({ members, known }) => ({ members: members.filter(isSelected), known }))
    .filter(({ members }) => members.length)
    .sort(({ members: [a] }, { members: [b] }) => b.target.current - a.target.current || rank(a.status) - rank(b.status));
  if (!findings) return notLoaded("findings");
  const list = h("div", { id: "findings" });
  const more = paged(list, findings, findingRow);
  return [tally(plural(findings.length, "finding")), findings.length ? [list, more] : nothingMatches(state)];
}

function findingRow({ members, known }) {
  const [cell] = members;
  const others = distinct(members.map((member) => member.target)).length - 1;
  const title = cell.target.name + (others ? ` and ${plural(others, "other target")}` : "");
  const policies = distinct(members.map((member) => member.policy)).join(", ");
  return h(
    "a.card.finding",
    { href: targetCellAddress(cell.target, cell) },
    h("h3", chip(cell.status), " ", title, cell.cause && `: ${cell.cause}`),
    h("p", cell.message),
    cell.where && h("code", cell.where),
    h("small", `${releaseName(cell.target)}; ${platformsOf([cell.target])}; ${policies}`, known && "; known, and in the baseline"),
  );
}

function historyView(state) {
  const all = details("history", (entries) => entries.map(unpackEntry));
  if (!all) return notLoaded("history");
  const words = wordsOf(state.q);
  const isSelected = (change) =>
    (!state.library || change.library === state.library) &&
    passesFilters(state, change) &&
    hasWords(words, change.searchable, [change.cause, change.causeToday]);
  // An entry may be worth seeing for its versions alone.
  const isSelectedWhole = (entry) =>
    !state.policy && !state.mode && !state.status && (!state.library || entry.installed[state.library]) && hasWords(words, entry.searchable);
  const entries = all
    .filter((entry) => (!state.env || entry.environment === state.env) && isOnPlatform(state, entry.installed))
    .map((entry) => ({ ...entry, selected: entry.changes.filter(isSelected) }))
    .filter((entry) => entry.selected.length || isSelectedWhole(entry));
  const list = h("div", { id: "history" });
  return entries.length ? [list, paged(list, entries, historyEntry, ENTRIES_SHOWN)] : nothingMatches(state);
}

const targetsByPlace = new Map(targets.map((target) => [JSON.stringify([target.env, target.library, target.name]), target]));

function unpackEntry(entry) {
  const { environment: env, installed, causes, versions } = entry;
  const platform = [env, "keras", installed.backend, installed.device];
  const releasesOf = (names) => [...Object.entries(installed), ...versions].filter(([name]) => names.includes(name));
  const changes = entry.changes.map(([library, name, policy, mode, before, status], n) => {
    const target = targetsByPlace.get(JSON.stringify([env, library, name]));
    // Older histories hold no causes. Today's is shown as just that, if the verdict still stands.
    const today = target && !causes.length && decidingCell(target, policy, mode);
    const found = searchable(target ?? { library, name }, releasesOf([library, "keras", installed.backend]), ...platform);
    return { library, name, env, policy, mode, before, status, cause: causes[n], causeToday: today?.status === status ? today.cause : null, searchable: found };
  });
  changes.sort((a, b) => !a.before - !b.before || rank(a.status) - rank(b.status));
  const names = Object.keys(installed);
  return { ...entry, changes, searchable: searchable({}, releasesOf(names), ...platform, ...names.flatMap(aliasesOf)) };
}

function historyEntry({ time, measured_at: measured, environment, installed, changes, selected, versions, first }) {
  const changeRow = (change) => {
    const cause = change.cause ?? (change.causeToday && `today's cause: ${change.causeToday}`);
    return h(
      "li",
      h("span.transition", change.before ? chip(change.before) : "new", " to ", chip(change.status)),
      h("a", { href: targetAddress(change) }, change.name),
      h("small", [change.policy, change.mode !== "eager" && change.mode, change.library, cause].filter(Boolean).join(", ")),
    );
  };
  const upgrades = versions.map(([name, before, after]) => `${name} ${before ? `${before} to ` : ""}${after}`);
  const releases = [...libraries.keys()].filter((name) => name !== "keras" && installed[name]).map((name) => `${name} ${installed[name]}`);
  const list = h("ul.plain.changes");
  return h(
    "section.card",
    h("h2", environment, " ", h("small", measured ? `measured on ${measured}` : `reported on ${time}`)),
    h("p.muted", [installed.keras && `Keras ${installed.keras} on ${installed.backend}`, ...releases].filter(Boolean).join(", ")),
    upgrades.length > 0 && h("p", h("b", "Versions: "), upgrades.join(", ")),
    selected.length
      ? [list, paged(list, selected, changeRow, CHANGES_SHOWN)]
      : h("p.muted", first ? "First results." : changes.length ? "No change of a verdict matches." : "No verdict changed."),
  );
}
