// The results, as data.py and details.py write them, and the addresses of their parts.

const index = JSON.parse(document.getElementById("data-index").textContent);
const NOT_RUN = "not run";
const MIXED = index.policies.filter((policy) => policy !== "float32");
const CELL_ID = /^(.*)-(float32|mixed_float16|mixed_bfloat16)-([^-]+)(?:-(eager|graph|xla))?$/s;

const environments = new Map(index.environments.map((environment) => [environment.label, environment]));
const libraries = new Map(index.libraries.map((library) => [library.name, library]));

function unpackOutcome([policy, check, mode, status, cause, partial, overAllModes]) {
  return { policy, check, mode, status, cause, partial, overAllModes };
}

const outcomes = index.outcomes.map(unpackOutcome);
const targets = index.targets.map(([place, names, ...worst], number) => {
  const [library, env] = index.places[place];
  const [name, className, path] = index.names[names];
  const { version, current } = libraries.get(library).installations.find((one) => one.env === env);
  return { number, library, env, version, current, name, className, path, worst: worst.map((n) => outcomes[n]) };
});

const loaded = new Map();
const loading = new Set();
const unloadable = new Set();

/** A file of details, or undefined until it is there. A "details" event tells when that changes. */
function details(name, unpack = (value) => value) {
  if (!loaded.has(name) && index.details) loaded.set(name, unpack(index.details[name]));
  if (!loaded.has(name) && !loading.has(name) && !unloadable.has(name)) {
    const script = h("script", { src: `details/${name}.js?${index.digest}` });
    script.onload = script.onerror = () => {
      const value = script.details && unpack(script.details);
      if (value) loaded.set(name, value);
      else unloadable.add(name);
      loading.delete(name);
      script.remove();
      dispatchEvent(new Event("details"));
    };
    loading.add(name);
    document.head.append(script);
  }
  return loaded.get(name);
}

/** What stands in for a file that `details` does not have. */
function notLoaded(name) {
  if (loading.has(name)) return h("p.empty", { role: "status" }, "Loading…");
  return h(
    "p.notice",
    { role: "alert" },
    `Cannot load details/${name}.js. Reload the page, as the site may have changed. `,
    "If this is a copy of the site, keep the folder details beside index.html.",
  );
}

function targetDetails({ number, env, library, name }) {
  return details(number, ({ is, cells, paragraphs, findings }) => {
    // A page that was opened before the site changed may find another target under this number.
    if (JSON.stringify(is) !== JSON.stringify([env, library, name])) return null;
    const text = (numbers) => numbers?.map((n) => paragraphs[n]).join("\n\n");
    for (const cell of cells) {
      cell.bugReport = text(cell.bugReport);
      if (cell.reproducer) cell.reproducer.script = text(cell.reproducer.script);
    }
    return { cells, findings };
  });
}

/** Each finding has members: a cell for each target, policy, mode and status, the clearest first. */
function allFindings() {
  return details("findings", ({ rows, outcomes: packed, messages }) =>
    rows.map(({ members, known }) => ({
      known,
      members: members.map(([number, outcome, words]) => {
        const [message, where] = messages[words];
        const member = { ...unpackOutcome(packed[outcome]), target: targets[number], message, where };
        member.text = [member.cause, where, message].join(" ").toLowerCase();
        if (member.target) (member.target.faults ??= new Set()).add(member.text);
        return member;
      }).filter((member) => member.target),
    })),
  );
}

function rank(status) {
  return index.verdicts.indexOf(status);
}

function worstOf(cells) {
  return cells.reduce((worst, cell) => (rank(cell.status) < rank(worst.status) ? cell : worst));
}

/** The cell that gives a target its verdict, in one mode or over all of them. */
function decidingCell(target, policy, mode) {
  const decides = (cell) => cell.policy === policy && (mode ? cell.mode === mode : cell.overAllModes);
  return target.worst.find(decides) ?? { status: NOT_RUN };
}

/** The same for several targets, with the `target` that the cell belongs to. */
function worstCell(group, policy, mode) {
  const cells = group.map((target) => ({ ...decidingCell(target, policy, mode), target }));
  return { ...worstOf(cells), partial: cells.some((cell) => cell.partial) };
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

function classAddress({ className, library, version, current }) {
  return address({ class: className, library, version: !current && version });
}

/** A link may leave out the environment and the library: it then means the newest release that ran. */
function findTarget(name, { env, library }) {
  const found = targets.filter(
    (target) => target.name === name && (!env || target.env === env) && (!library || target.library === library),
  );
  const ran = found.filter((target) => target.worst.length);
  return ran.find((target) => target.current) ?? ran[0] ?? found[0];
}

function releaseName({ library, version }) {
  return version ? `${library} ${version}` : library;
}

/** Such as "Keras 3.16.0 on jax, torch", which says more than the environments' names do. */
function platformsOf(items) {
  const known = distinct(items.map(({ env }) => environments.get(env))).filter(Boolean);
  const backend = (one) => (one.device === "cpu" ? one.backend : `${one.backend} (${one.device})`);
  return groupsOf(known, (one) => one.keras)
    .map((some) => `Keras ${some[0].keras} on ${distinct(some.map(backend)).join(", ")}`)
    .join("; ");
}

function whenMeasured(labels) {
  const times = distinct(labels).filter((label) => environments.has(label)).map((label) => environments.get(label).measured);
  const known = distinct(times.filter(Boolean)).sort();
  if (!known.length) return "These results do not say when they were measured.";
  const when = known.length > 1 ? `between ${known[0]} and ${known.at(-1)}` : `on ${known[0]}`;
  return `Measured ${when}${times.every(Boolean) ? "" : ", apart from some results that give no date"}.`;
}
