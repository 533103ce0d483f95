// The results, as data.py embeds them, and the addresses of their parts.

function details(name) {
  return JSON.parse(document.getElementById(`data-${name}`).textContent);
}

const index = details("index");
const platforms = new Map(index.platforms);
const NOT_RUN = "not run";
const CELL_ID = /^(.*)-(float32|mixed_float16|mixed_bfloat16)-([^-]+)(?:-(eager|graph|xla))?$/s;

index.findings.forEach((finding, number) => {
  finding.number = number;
  finding.about = [finding.cause, finding.where, finding.message].join(" ");
  finding.text = searchable(finding, finding.about, ...finding.targets);
});
index.targets.forEach((target, number) => {
  target.number = number;
  target.text = searchable(target, target.name, ...target.findings.map((n) => index.findings[n].about));
});

function searchable({ library, version, env }, ...texts) {
  return [library, version, env, platforms.get(env), ...texts].join(" ").toLowerCase();
}

function rank(status) {
  return index.verdicts.indexOf(status);
}

function worstOf(cells) {
  return cells.reduce((worst, cell) => (rank(cell.status) < rank(worst.status) ? cell : worst), {
    status: NOT_RUN,
  });
}

/** The cell that gives a target its verdict, in one mode or over all of them. */
function decidingCell(target, policy, mode) {
  const decides = (cell) => cell.policy === policy && (mode ? cell.mode === mode : cell.overAllModes);
  return target.worst.find(decides) ?? { status: NOT_RUN };
}

function cellId(name, { policy, check, mode }) {
  return `${name}-${policy}-${check}${mode && mode !== "eager" ? `-${mode}` : ""}`;
}

function parseCellId(id) {
  const [, name, policy, check, mode = "eager"] = CELL_ID.exec(id) ?? [];
  return { name, policy, check, mode };
}

function targetAddress({ name, env, library }) {
  return address({ target: name, env, library });
}

function cellAddress({ env, library }, id) {
  return address({ cell: id, env, library });
}

function targetCellAddress(target, cell) {
  return cellAddress(target, cellId(target.name, cell));
}

/** A link may leave out the environment and the library: it then means the newest release that ran. */
function findTarget(name, { env, library }) {
  const found = index.targets.filter(
    (target) => target.name === name && (!env || target.env === env) && (!library || target.library === library),
  );
  const ran = found.filter((target) => target.worst.length);
  return ran.find((target) => target.current) ?? ran[0] ?? found[0];
}

function findCell(place, id) {
  const { name } = parseCellId(id);
  const target = findTarget(name, place);
  return target && details(`target-${target.number}`).find((cell) => cellId(name, cell) === id);
}

function release({ library, version, env }) {
  return `${library}${version ? ` ${version}` : ""} on ${env}`;
}
