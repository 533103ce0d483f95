// The three lists that the filters apply to: targets, findings and history.

const RELEASES_SHOWN = 25;
const ENTRIES_SHOWN = 20;
const CHANGES_SHOWN = 25;

function matcher({ library, env, q = "" }) {
  const words = q.toLowerCase().split(/\s+/);
  return (item) =>
    (!library || item.library === library) && (!env || item.env === env) && words.every((word) => item.text.includes(word));
}

function nothingMatches(view) {
  return h("p.empty", "Nothing matches. ", h("a", { href: address({ view }) }, "Clear the filters"));
}

function tally(count, noun) {
  return h("h2.tally", { role: "status" }, plural(count, noun));
}

function matrixView(state) {
  filterLibraries(state);
  const policies = state.policy ? [state.policy] : index.policies;
  const rows = index.targets
    .filter(matcher(state))
    .map((target) => ({ target, cells: policies.map((policy) => decidingCell(target, policy, state.mode)) }))
    .filter(({ cells }) => !state.status || cells.some((cell) => cell.status === state.status))
    .map((row) => ({ ...row, rank: rank(worstOf(row.cells).status) }))
    .sort((a, b) => b.target.current - a.target.current || a.rank - b.rank);
  if (!rows.length) return [tally(0, "target"), nothingMatches()];
  const body = h("tbody");
  const more = paged(body, rows, targetRow);
  const head = h("thead", h("tr", ["Target", ...policies].map((name) => h("th", { scope: "col" }, name))));
  return [tally(rows.length, "target"), h("table.matrix", { id: "targets" }, head, body), more];
}

/** The table of libraries counts whole libraries, so it gives way to any finer filter. */
function filterLibraries({ library, env, q, status, mode }) {
  const section = document.getElementById("libraries");
  const rows = [...section.querySelectorAll("tbody tr")];
  const matching = rows.filter(
    (row) => (!library || row.parentElement.dataset.library === library) && (!env || row.dataset.env === env),
  );
  section.hidden = Boolean(q || status || mode) || !matching.length;
  for (const row of rows) row.hidden = true;
  section.querySelector(".more")?.remove();
  section.append(inPages(matching, (row) => (row.hidden = false), RELEASES_SHOWN));
}

function targetRow({ target, cells }) {
  const verdict = (cell) => {
    if (cell.status === NOT_RUN) return h("td", chip(NOT_RUN));
    const href = cell.status === "pass" ? targetAddress(target) : targetCellAddress(target, cell);
    const remark = [cell.cause, cell.partial && "partial"].filter(Boolean).join(", ");
    return h("td", { "data-policy": cell.policy }, h("a.verdict", { href }, chip(cell.status), remark && h("small", remark)));
  };
  const name = h("th", { scope: "row" }, h("a", { href: targetAddress(target) }, target.name), h("small", release(target)));
  return h("tr", name, cells.map(verdict));
}

function findingsView(state) {
  const findings = index.findings
    .filter(matcher(state))
    .filter((finding) => !state.status || finding.status === state.status)
    .filter((finding) => !state.policy || finding.policies.includes(state.policy))
    .filter((finding) => !state.mode || finding.modes.includes(state.mode))
    .sort((a, b) => b.current - a.current || rank(a.status) - rank(b.status));
  const list = h("div", { id: "findings" });
  const more = paged(list, findings, findingRow);
  return [tally(findings.length, "finding"), findings.length ? [list, more] : nothingMatches("findings")];
}

function findingRow(finding) {
  const [first, ...others] = finding.targets;
  const title = others.length ? `${first} and ${plural(others.length, "other target")}` : first;
  return h(
    "a.card.finding",
    { href: cellAddress(finding, finding.mainCell) },
    h("h3", chip(finding.status), " ", title, finding.cause && `: ${finding.cause}`),
    h("p", finding.message),
    finding.where && h("code", finding.where),
    h("small", release(finding), `; ${finding.policies.join(", ")}`, finding.known && "; in the baseline"),
  );
}

function historyView(state) {
  const matches = matcher(state);
  const narrowed = state.library || state.q || state.policy || state.status || state.mode;
  const entries = details("history")
    .filter((entry) => !state.env || entry.environment === state.env)
    .map((entry) => {
      const env = entry.environment;
      const changes = entry.changes
        .map(([library, name, policy, mode, before, after]) => ({ library, name, policy, mode, before, after, env }))
        .filter((change) => matches({ ...change, text: searchable(change, change.name) }))
        .filter((change) => !state.policy || change.policy === state.policy)
        .filter((change) => !state.mode || change.mode === state.mode)
        .filter((change) => !state.status || change.after === state.status)
        .sort((a, b) => !a.before - !b.before || rank(a.after) - rank(b.after));
      return { ...entry, changes };
    })
    .filter((entry) => entry.changes.length || !narrowed);
  const list = h("div", { id: "history" });
  return entries.length ? [list, paged(list, entries, historyEntry, ENTRIES_SHOWN)] : nothingMatches("history");
}

function historyEntry({ time, environment, changes, versions, first }) {
  const changeRow = (change) =>
    h(
      "li",
      h("span.transition", change.before ? chip(change.before) : "new", " to ", chip(change.after)),
      h("a", { href: targetAddress(change) }, change.name),
      h("small", `${change.policy}${change.mode === "eager" ? "" : `, ${change.mode}`}, ${change.library}`),
    );
  const upgrades = versions.map(([name, before, after]) => `${name} ${before ? `${before} to ` : ""}${after}`);
  const list = h("ul.plain.changes");
  return h(
    "section.card",
    h("h2", environment, " ", h("small", time)),
    upgrades.length > 0 && h("p", h("b", "Versions: "), upgrades.join(", ")),
    changes.length
      ? [list, paged(list, changes, changeRow, CHANGES_SHOWN)]
      : h("p.muted", first ? "First results." : "No verdict changed."),
  );
}
