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

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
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

/** Fill `parent` a page at a time, so that a list of any length opens at once. Returns the button. */
function paged(parent, items, render, size = PAGE_SIZE) {
  return inPages(items, (item) => parent.append(render(item)), size);
}

function inPages(items, show, size) {
  let count = 0;
  const button = h("button.more", { type: "button", click: extend });
  function extend() {
    items.slice(count, (count += size)).forEach(show);
    button.textContent = `Show more (${(items.length - count).toLocaleString("en")} left)`;
    button.hidden = count >= items.length;
  }
  extend();
  return button;
}
