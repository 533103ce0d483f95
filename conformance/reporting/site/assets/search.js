// What the filters and the words of a search select.

const RELEASE = /^\d+(\.\d+)+$/;
const DOTTED = /^[a-z_]\w*(\.\w*)+$/;
const ALIASES = new Set(index.libraries.flatMap((library) => library.aliases));

/** `transformers==4.49` is two words, and so is `transformers v4.49`. */
function wordsOf(query = "") {
  return query.toLowerCase().split(/\s+|==/).filter(Boolean).map((word) => word.replace(/^v(?=\d+\.\d)/, ""));
}

/** 3.1 stands for 3.1.0, and not for 3.16.0. */
function isRelease(version, wanted) {
  return Boolean(version?.startsWith(wanted)) && !/\d/.test(version.charAt(wanted.length));
}

function isOnPlatform({ backend, keras }, platform) {
  return (!backend || platform?.backend === backend) && (!keras || isRelease(platform?.keras, keras));
}

function isInPlace(state, { library, env }) {
  const isNamed = (!state.library || library === state.library) && (!state.env || env === state.env);
  return isNamed && isOnPlatform(state, environments.get(env));
}

/** A class has many import paths, and results may record none. Its library and its name tell it. */
function isPathOf(word, { aliases, className = "" }) {
  const steps = word.split(".");
  const [last, name] = [steps.pop(), className.toLowerCase().split(".").pop()];
  const named = steps.filter((step) => ALIASES.has(step));
  return named.length ? named.some((step) => aliases.includes(step)) && name.startsWith(last) : name === last;
}

function aliasesOf(name) {
  return libraries.get(name)?.aliases ?? [name];
}

/** What a search looks at. `versions` are pairs of a package and a release, and everything else is text. */
function searchable({ library, name, className, path }, versions, ...more) {
  const aliases = [...aliasesOf(library), path?.toLowerCase().split(".")[0]];
  const text = [library, ...aliases, className, path, ...more].join(" ").toLowerCase();
  return { aliases, className, versions, name: name?.toLowerCase() ?? "", text };
}

function searchableTarget(target) {
  const { keras, backend, framework, device } = environments.get(target.env);
  const platform = [target.env, "keras", backend, backend === "torch" && "pytorch", device].filter(Boolean);
  const versions = [[target.library, target.version], ["keras", keras], [backend, framework]];
  return (target.searchable ??= searchable(target, versions, ...platform));
}

/** `texts` say what is wrong with the item, in lower case. */
function hasWords(words, item, texts = []) {
  return words.every((word, n) => {
    if (item.name.includes(word)) return true;
    if (RELEASE.test(word)) {
      // "keras 3.5" asks for that release of Keras, and not for keras-tcn 3.5.
      const named = item.versions.filter(([name]) => aliasesOf(name).includes(words[n - 1]));
      return (named.length ? named : item.versions).some(([, version]) => isRelease(version, word));
    }
    if (DOTTED.test(word) && isPathOf(word, item)) return true;
    return item.text.includes(word) || texts.some((text) => text?.includes(word));
  });
}

function matchingTargets(state, words) {
  const faults = (target) => [...target.worst.map((cell) => cell.cause), ...(target.faults ?? [])];
  return targets.filter(
    (target) => isInPlace(state, target) && (!words.length || hasWords(words, searchableTarget(target), faults(target))),
  );
}

/** If only the release keeps a search from matching, the releases for which it would. */
function otherReleases(state) {
  const words = wordsOf(state.q);
  const [wanted, others] = [true, false].map((is) => words.filter((word) => RELEASE.test(word) === is));
  if (!wanted.length || matchingTargets(state, words).length) return null;
  const found = matchingTargets(state, others);
  const named = found.filter((target) => others.some((word) => searchableTarget(target).aliases.includes(word)));
  const releases = groupsOf(named.length ? named : found, releaseName).map(([target]) => target);
  const link = (target) => {
    const q = [target.library, target.version, ...others.filter((word) => !ALIASES.has(word))].filter(Boolean).join(" ");
    return h("a", { href: address({ ...state, library: target.library, q }) }, releaseName(target));
  };
  return releases.length > 0 && h("p.notice", `There are no results for release ${wanted.join(", ")} here. These were checked: `, withCommas(releases.map(link)), ".");
}

/** The public classes that a search finds, and that the results have no verdict for. */
function uncheckedMatches(state, words) {
  const paths = index.libraries
    .filter(({ name }) => words.length && (!state.library || name === state.library))
    .flatMap(({ name: library, scores }) =>
      distinct(MIXED.flatMap((policy) => index.pathLists[scores[policy].unchecked])).filter((path) =>
        hasWords(words, searchable({ library, className: path, path }, [])),
      ),
    );
  const rest = paths.length > 10 && ` and ${paths.length - 10} more`;
  return paths.length > 0 && h("p.notice", "Public, but not checked: ", withCommas(paths.slice(0, 10).map((path) => h("code", path))), rest, ".");
}
