// One fault, as one cell shows it: what it is, where it is, and what to do about it.

const BASELINE = "The baseline lists the failures that are known already. They do not stop a test run, but they still count against the badge.";

/** `cells` are all of the target's. What belongs to another cell is only linked to, by its name. */
function findingBody(target, cell, { cells, findings }) {
  const finding = findings[cell.finding];
  const link = (id) => h("a", { href: cellAddress(target, id) }, id);
  const elsewhere = (what) => h("p.muted", `This cell has no ${what} of its own. There is one for `, link(finding.cells[0]), ", which has the same fault.");
  const unlisted = finding.count - finding.cells.length;
  return [
    cell.location && sourceLine(cell.location),
    facts([
      ["Cause", cell.cause && h("a", { href: address({ view: "findings", q: cell.cause }) }, cell.cause)],
      ["Sublayer", cell.location?.sublayer && h("code", cell.location.sublayer)],
      ["Evidence", cell.evidence?.includes("\n") ? snippet(cell.evidence) : cell.evidence],
      ["Fix", cell.fix],
      ["In the baseline", cell.known && [cell.known, h("br"), h("small", BASELINE)]],
    ]),
    (cell.workarounds || cell.status === "fail") && [h("h3", "Workarounds"), workarounds(target, cell)],
    cell.patch ? h("details", h("summary", "Patch"), snippet(cell.patch)) : finding.hasPatch && elsewhere("patch"),
    cell.reproducer && h("details", h("summary", "Reproducer"), reproduction(cell, cells)),
    !cell.reproducer?.script && finding.hasScript && elsewhere("script"),
    h("details", h("summary", "Bug report, in Markdown"), snippet(cell.bugReport)),
    h(
      "details",
      h("summary", `${plural(finding.count, "cell")} with this fault`),
      h("ul.plain", finding.cells.map((id) => h("li", link(id))), unlisted > 0 && h("li", `and ${unlisted} more`)),
    ),
  ];
}

function sourceLine({ file, line, function: name, source }) {
  return h("div.source", h("div", h("code", `${file}:${line}`), name && [" in ", h("code", name)]), source && h("pre", source));
}

function workarounds(target, cell) {
  if (!cell.workarounds) return h("p", "No workaround is known for this failure.");
  const castsFirstOnly = !isRelease(environments.get(target.env).keras, "3");
  const plain = cell.plainKeras && {
    summary: "In plain Keras, build it in float32.",
    checks: 'The override check ran it with dtype="float32", and it obeyed. The other checks were not run that way.',
    note: castsFirstOnly && "Keras 2 casts only the first argument, so cast the others to float32.",
    snippet: cell.plainKeras,
  };
  return shown(cell.workarounds.map((way) => [way.kind === "in-float32" && plain, way])).map(workaround);
}

function workaround({ summary, snippet: code, matmul_share_16bit: share, checks, note }) {
  const cost = isNumber(share) && h("small", ` ${percent(share)} of matrix products stay 16-bit.`);
  return h("div.workaround", h("p", summary.replace(/\.?$/, "."), cost), h("p.muted", checks, " ", note), code && snippet(code));
}

function reproduction(cell, cells) {
  const { script, command, reason } = cell.reproducer;
  const { budget, error } = cell.measurements ?? {};
  const eager = cells.find((other) => other !== cell && cellId("", other) === cellId("", { ...cell, mode: "eager" }));
  const notes = script && [
    eager?.reproducer?.script === script && `This is the script of eager mode, which has the fault just as ${cell.mode} does.`,
    isNumber(budget) && error > budget && `The verdict's limit is the budget of ${relative(budget)}. The script starts from other weights, so it adds a margin to that.`,
  ];
  return [shown([reason, notes]).map((note) => h("p.muted", note)), script && snippet(script), command && snippet(command)];
}
