// What the pages share. Text reaches the document only as text nodes, so none of it can be markup.
"use strict";

const page = JSON.parse(document.getElementById("page").textContent);
const VERDICT_TONES = { passed: "good", failed: "bad", incomplete: "warn" };
const PAGE_ROWS = 200;

// Nested lists are flattened, and what is false, null or empty is left out.
function fill(element, ...children) {
  const wanted = (child) => child || child === 0;
  element.append(...children.flat(Infinity).filter(wanted));
  return element;
}

// h("a.name.faint", { href: "#" }, "text", child). The properties may be left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

const numberFormat = new Intl.NumberFormat("en-US");
const count = (number) => numberFormat.format(number);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const twoDigits = (number) => String(number).padStart(2, "0");

function duration(us) {
  const seconds = Math.round(us / 1e6);
  if (us > 0 && us < 950) return `${Math.max(us / 1000, 0.1).toFixed(1)}ms`;
  if (us < 999500) return us ? `${Math.round(us / 1000)}ms` : "0s";
  if (us < 59.95e6) return `${+(us / 1e6).toFixed(1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${twoDigits(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${twoDigits(Math.floor(seconds / 60) % 60)}m`;
}

const axisTime = (us) => duration(us).replace(/([hm])00[ms]$/, "$1");

// In the reader's time zone.
function day(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}
const moment = (time) => `${day(time)} ${new Date(time).toTimeString().slice(0, 5)}`;

const badge = (tone, text) => h(`span.badge.${tone}`, text);
const numberCell = (number, tone) =>
  h(number === 0 ? "span.zero" : tone ? `span.toned.${tone}` : "span", count(number));
const legend = (keys) =>
  h(
    ".counts",
    keys.map(([tone, text]) => h(`span.key.${tone}`, text)),
  );
const testName = (test) => [h("span.faint", test.suite, "::"), test.name];

function card(id, title, aside, ...body) {
  return h("section.card", { id }, h(".title", h("h2", title), aside), body);
}

function banner(verdict, context, reason, ...rest) {
  const parts = context.filter(Boolean).map((part, i) => h(i ? "span" : "b", part));
  return h(
    `header.${VERDICT_TONES[verdict]}`,
    h(".wide", h("p.context", parts), h(".verdict", h("h1", verdict), h("p", reason)), rest),
  );
}

// Puts the first items into `parent`, and returns a button that adds more.
function paged(parent, items, render, first = PAGE_ROWS) {
  let shown = 0;
  const button = h("button.button.more", { onclick: () => show(PAGE_ROWS) });
  function show(more) {
    fill(parent, items.slice(shown, shown + more).map(render));
    shown += more;
    button.hidden = shown >= items.length;
    button.textContent = `Show more (${count(items.length - shown)} left)`;
  }
  show(first);
  return button;
}

// A column has a title, a `cell` function, and perhaps a `style` and a `key` function to sort by.
function table(columns, rows, first = PAGE_ROWS) {
  const box = h(".scroll");
  const render = (row) =>
    h(
      "tr",
      columns.map((c) => h(`td.${c.style ?? ""}`, c.cell(row))),
    );

  function heading(column, sortedBy, sign) {
    // Numbers are first sorted from the largest, and names from A.
    const next = column === sortedBy ? -sign : column.style?.includes("number") ? -1 : 1;
    const sort = () => {
      draw(column, next);
      box.querySelector("[aria-sort] button").focus();
    };
    const label = column.key ? h("button", { onclick: sort }, column.title) : column.title;
    const cell = h(`th.${column.style ?? ""}`, label);
    if (column === sortedBy) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    return cell;
  }

  function draw(sortedBy, sign) {
    const key = sortedBy?.key;
    const order = (a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)));
    const body = h("tbody");
    const more = paged(body, key ? rows.slice().sort(order) : rows, render, first);
    const headings = columns.map((column) => heading(column, sortedBy, sign));
    const head = columns.some((column) => column.title) && h("thead", h("tr", headings));
    box.replaceChildren(h("table", head, body), more);
  }
  draw();
  return box;
}

const tip = h(".tip", { hidden: true });

// Shows the text beside the pointer; no text hides it.
function showTip(event, text) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

// Calls draw(width) now that the element has a width, and whenever that changes.
function whenSized(element, draw) {
  let drawn = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width > 0 && contentRect.width !== drawn)
      requestAnimationFrame(() => draw((drawn = contentRect.width)));
  }).observe(element);
  return element;
}

// The least of 1, 2, 5, 10, 20... that is at least `rough`.
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= rough);
}

function roundTimeStep(roughUs) {
  const steps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600].map((seconds) => seconds * 1e6);
  if (roughUs <= 1e7) return roundStep(Math.max(roughUs, 1000));
  return steps.find((step) => step >= roughUs) ?? roundStep(roughUs / 3.6e9) * 3.6e9;
}

// A test's address holds its names, so that it leads to the same test in another run.
const testAddress = (test) => `${test.suite}::${test.name}`;
