// Small builders. Text only ever enters the page as a text node, never as markup.

const PAGE_SIZE = 50; // Each key of a search draws a page anew.

const isNumber = (value) => typeof value === "number";

/** `h("a.chip", {href}, "text")`. Children that are null, false or empty are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...shown(children));
  return element;
}

function shown(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

function address(parameters) {
  return "#" + new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
}

function chip(status) {
  return h("span.chip", { "data-status": status }, status);
}

function plural(count, noun, many = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : many}`;
}

function distinct(values) {
  return [...new Set(values)];
}

/** The lists of items that have the same key, in the order of their first items. */
function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

function withCommas(parts) {
  return parts.map((part, n) => [n > 0 && ", ", part]);
}

/** Results files hold null in place of inf and NaN. */
function figure(value) {
  if (value === null) return "not finite";
  if (!isNumber(value)) return String(value);
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e6) return String(value);
  if (size < 0.001 || size >= 1e6) return value.toExponential(1).replace(".0e", "e");
  return String(Number(value.toPrecision(size < 0.1 ? 2 : 4)));
}

function percent(share) {
  return `${Math.floor(share * 100 + 1e-9)}%`;
}

/** An error or a budget, rounded as the checks' messages round it. */
function relative(share) {
  if (!isNumber(share)) return figure(share);
  if (share >= 0.1) return `${Math.round(100 * share).toLocaleString("en")}%`;
  return `${Number((100 * share).toPrecision(2))}%`;
}

/** A definition list of the rows that have a value. */
function facts(rows) {
  const filled = rows.filter(([, value]) => shown([value]).length);
  return filled.length > 0 && h("dl", filled.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

function snippet(text) {
  const code = h("pre", { tabindex: 0 }, text);
  async function copy({ target: button }) {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  return h("div.snippet", code, h("button", { type: "button", click: copy }, "Copy"));
}

/** How far each list of the view is open. main.js keeps that for the way back. */
const paging = { earlier: [], counts: [] };

/** Fill `parent` a page at a time, so that a list of any length opens at once. Returns the button. */
function paged(parent, items, render, size = PAGE_SIZE) {
  const list = paging.counts.push(0) - 1;
  const button = h("button.more", { type: "button", click: () => extend(size) });
  function extend(more) {
    parent.append(...items.slice(paging.counts[list], (paging.counts[list] += more)).map(render));
    const left = items.length - paging.counts[list];
    button.textContent = `Show more (${left.toLocaleString("en")} left)`;
    button.hidden = left <= 0;
  }
  extend(Math.max(size, paging.earlier[list] ?? 0));
  return button;
}
