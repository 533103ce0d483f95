// The table of libraries, and the page of one, which is where its badge leads.

const RELEASES_SHOWN = 25;
const CLASSES_NAMED = 30;
const NOT_COMPATIBLE = { fail: "Fail", error: "Could not be checked", skip: "Not compared", [NOT_RUN]: "Not run" };

/** It counts whole libraries, so it gives way to any finer filter. */
function librariesPart(state) {
  if (state.q || state.status || state.mode) return null;
  const policies = state.policy ? [state.policy] : index.policies;
  const installations = index.libraries
    .flatMap(({ name: library, installations: all }) => all.map((one) => ({ ...one, library })))
    .filter((one) => isInPlace(state, one));
  if (!installations.length) return null;
  const byPlatform = state.backend || state.keras;
  if (!state.library && !state.env && !byPlatform) return scoreTable("Library", index.libraries.map(newestRelease), policies);
  const rows = installations.map((one) => ({ ...one, where: [one] }));
  if (!state.library || byPlatform) return scoreTable("Release and environment", rows, policies);
  const subject = state.env ? rows[0] : newestRelease(libraries.get(state.library));
  return [
    librarySummary(subject, state.policy ? policies : MIXED),
    rows.length > 1 && [h("h2.tally", "Each release and environment"), scoreTable("Release and environment", rows, policies)],
  ];
}

function newestRelease({ name, scores, installations }) {
  const where = installations.filter((one) => one.current);
  return { library: name, version: where[0].version, current: true, scores, where };
}

function scoreTable(heading, rows, policies) {
  const row = ({ library, version, env, current, scores, where }) =>
    h(
      current ? "tr" : "tr.older",
      { "data-library": library, "data-env": env },
      h(
        "th",
        { scope: "row" },
        h("a", { href: address({ library, env }) }, releaseName({ library, version })),
        h("small", [platformsOf(where), env && `(${env})`].filter(Boolean).join(" ")),
      ),
      policies.map((policy) =>
        h("td", { "data-policy": policy }, h("a.score", { href: address({ library, env, policy }) }, scoreFigures(scores[policy]))),
      ),
    );
  const body = h("tbody");
  const more = paged(body, rows, row, RELEASES_SHOWN);
  return h("section", { id: "libraries" }, h("table.matrix", tableHead([heading, ...policies]), body), more);
}

function tableHead(names) {
  return h("thead", h("tr", names.map((name) => h("th", { scope: "col" }, name))));
}

function scoreFigures(score) {
  const counts = Object.entries(score.counts).reverse();
  const remarks = counts
    .filter(([status, count]) => status !== "pass" || count === score.total)
    .map(([status, count]) => h("span", { "data-status": status }, `${status === "pass" ? "all" : count} ${status}`));
  if (score.percent === null) return [h("span.muted", "no data"), h("small.counts", remarks)];
  return [
    h("span", h("b", `${score.percent}%`), ` of ${plural(score.total, "class", "classes")}`, score.partial && " (partial)"),
    h("span.bar", { "aria-hidden": "true" }, counts.map(([status, count]) => h("i", { "data-status": status, style: `flex-grow:${count}` }))),
    h("small.counts", remarks, score.coverage && h("span", `${score.coverage} checked`)),
  ];
}

function librarySummary(subject, policies) {
  const labels = subject.where.map((one) => one.env);
  const own = targets.filter((target) => target.library === subject.library && labels.includes(target.env));
  const classes = groupsOf(own, (target) => target.className);
  const platforms = platformsOf(subject.where);
  return h(
    "section",
    { id: "summary" },
    h("h2.release", releaseName(subject)),
    h("p.muted", platforms && `${platforms}. ${whenMeasured(labels)}`),
    h("div.cards", policies.map((policy) => scoreCard(subject.scores[policy], policy, classes))),
    h(
      "p.muted",
      h("b", "How the badge counts. "),
      "Each class counts once, with the verdict of its worst target over all checks and modes",
      !subject.env && ", in every environment that has the newest release",
      ". A class that fails, has an error or was not compared is not compatible. The share is rounded down.",
    ),
  );
}

function beyondThePublic({ total, coverage }) {
  const others = total - parseInt(coverage);
  return others > 0 ? ` The share also counts ${others} more that are not in that list, such as functions and whole models.` : "";
}

function scoreCard(score, policy, classes) {
  const { percent: share, compatible, total, partial, coverage } = score;
  const cells = classes.map((group) => worstCell(group, policy));
  const named = Object.entries(NOT_COMPATIBLE).map(([status, heading]) => {
    const some = cells.filter((cell) => cell.status === status);
    const link = ({ target, cause }) => h("li", h("a", { href: classAddress(target) }, target.className), " ", cause && h("small", cause));
    const list = h("ul.plain");
    return some.length > 0 && [h("h3", `${heading} (${some.length})`), list, paged(list, some, link, CLASSES_NAMED)];
  });
  const unchecked = index.pathLists[score.unchecked];
  const paths = h("ul.plain");
  const more = paged(paths, unchecked, (path) => h("li", h("code", path)), CLASSES_NAMED);
  return h(
    "section.card",
    { "data-policy": policy },
    h("h2", policy),
    h("p", h("b.share", share === null ? "No data" : `${share}%`), share !== null && ` ${compatible} of ${plural(total, "class is", "classes are")} compatible.`),
    partial && h("p.notice", "This is from a partial run, or an earlier failure was not tried again, so the badge is grey."),
    h(
      "p.muted",
      h("b", "Coverage: "),
      coverage ? `${coverage} public classes were checked.${beyondThePublic(score)}` : "these results do not say how many public classes the library has. The share speaks only for those listed here.",
    ),
    named,
    unchecked.length > 0 && h("details", h("summary", `Public, but not checked (${unchecked.length})`), paths, more),
  );
}
