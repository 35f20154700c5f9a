// Making elements and words. Strings only ever become text nodes, so nothing in a file can become markup.

const find = (selector) => document.querySelector(selector);

function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

const numberFormat = new Intl.NumberFormat("en");
const figure = (value) => (value === null ? "–" : numberFormat.format(value));
const counted = (count, one, many = `${one}s`) => `${figure(count)} ${count === 1 ? one : many}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const percent = (part, whole) => `${(100 * part) / whole}%`;
const numberCell = (text) => element("td", { className: "number" }, text);
const swatch = (tag, tone, ...children) => element(tag, { className: `swatch ${tone}` }, ...children);

/** A column is aligned to the right if it has numbers. */
function smallTable(id, headings, rows) {
  const aligned = headings.map((_, index) => ({
    className: rows.some((row) => typeof row[index] === "number") ? "number" : "",
  }));
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      ...cells.map((cell, index) => element(tag, aligned[index], typeof cell === "number" ? figure(cell) : cell)),
    );
  const body = element("tbody");
  for (const row of rows) body.append(line("td", row));
  return element(
    "div",
    { id, className: "scrolls" },
    element("table", {}, element("thead", {}, line("th", headings)), body),
  );
}

function byteSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${" kMG"[power]}B` : `${bytes} B`;
}

/** Fills a list a batch at a time, since a library can have a finding for each kernel. */
function listInBatches(list, items, toItem, start = 0) {
  const end = start + 100;
  list.append(...items.slice(start, end).map(toItem));
  if (end >= items.length) return;
  const button = element("button", {}, `Show more (${figure(items.length - end)} left)`);
  const more = list.appendChild(element("li", {}, button));
  button.onclick = () => {
    more.remove();
    listInBatches(list, items, toItem, end);
    list.querySelector("button")?.focus({ preventScroll: true });
  };
}
