// Each library's badges, with the Markdown that shows them.

const siteAddress = document.getElementById("address");

/** The site's root, with its last slash, from any address of the site or a path to it. */
function siteRoot(typed) {
  if (!typed.trim()) return "SITE_URL/";
  let root = typed.replace(/[?#].*/s, "").trim().replace(/(^|\/)index\.html?\/?$/i, "$1");
  if (/^(localhost|[\d.]{7,})(:\d+)?(\/|$)/.test(root)) root = `http://${root}`;
  else if (/^[\w-]+(\.[\w-]+)+(:\d+)?(\/|$)/.test(root)) root = `https://${root}`;
  // Any of these would end the address in Markdown.
  const encoded = (character) => (/\s/.test(character) ? encodeURIComponent(character) : `%${character.charCodeAt(0).toString(16)}`);
  return root && root.replace(/\/*$/, "/").replace(/[\s()<>"\\]/g, encoded);
}

function badgesView() {
  const root = siteRoot(siteAddress.value);
  const badges = (library, { scores, env }) =>
    MIXED.map((policy) => {
      const path = scores[policy].badge;
      return h(
        "div.badge",
        h("img", { src: `${path}.svg`, alt: `The ${policy} badge`, loading: "lazy", height: 20 }),
        h("a", { href: `${path}.json` }, "shields.io endpoint"),
        snippet(`[![${policy}](${root}${path}.svg)](${root}index.html${address({ library, policy, env })})`),
      );
    });
  return index.libraries.map((library) =>
    h(
      "section.card",
      h("h2", library.name),
      h("details", { open: true }, h("summary", "The newest release"), badges(library.name, library)),
      library.installations.map((one) => h("details", h("summary", `On ${one.env}`), badges(library.name, one))),
    ),
  );
}
