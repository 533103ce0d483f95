// One fault: what it is, where it is, and what to do about it.

const CELLS_SHOWN = 30;

/** `cell` is the member of the finding that the visitor is looking at. */
function findingBody(cell) {
  const finding = index.findings[cell.finding];
  const { fix, cells, bugReport } = details(`finding-${cell.finding}`);
  // Workarounds and a reproducer may have been made for only one cell of the finding.
  const mainCell = findCell(finding, finding.mainCell) ?? cell;
  const borrowed = (field) => !cell[field] && h("small", ` from ${finding.mainCell}`);
  const workarounds = cell.workarounds ?? mainCell.workarounds;
  const reproducer = cell.reproducer ?? mainCell.reproducer;
  const members = h("ul.plain");
  const more = paged(members, cells, (id) => h("li", h("a", { href: cellAddress(finding, id) }, id)), CELLS_SHOWN);
  return [
    cell.location && sourceLine(cell.location),
    facts([
      ["Cause", cell.cause && h("a", { href: address({ view: "findings", q: cell.cause }) }, cell.cause)],
      ["Sublayer", cell.location?.sublayer && h("code", cell.location.sublayer)],
      ["Evidence", cell.evidence?.includes("\n") ? snippet(cell.evidence) : cell.evidence],
      ["Fix", fix],
      ["In the baseline", cell.known],
    ]),
    workarounds && [h("h3", "Workarounds", borrowed("workarounds")), workarounds.map(workaround)],
    reproducer && h("details", h("summary", "Reproducer", borrowed("reproducer")), reproduction(reproducer)),
    h("details", h("summary", "Bug report, in Markdown"), snippet(bugReport)),
    h("details", h("summary", `${plural(cells.length, "cell")} with this fault`), members, more),
  ];
}

function sourceLine({ file, line, function: name, source }) {
  return h("div.source", h("div", h("code", `${file}:${line}`), name && [" in ", h("code", name)]), source && h("pre", source));
}

function workaround({ summary, snippet: code, matmul_share_16bit: share, checks, note }) {
  const cost = isNumber(share) && h("small", ` ${percent(share)} of matrix products stay 16-bit.`);
  return h("div.workaround", h("p", summary, cost), h("p.muted", checks, " ", note), code && snippet(code));
}

function reproduction({ script, command, reason }) {
  return [reason && h("p.muted", reason), script && snippet(script), command && snippet(command)];
}
