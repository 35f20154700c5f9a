// The kernel table. It holds only the rows in view, and stays put while a spacer scrolls behind it.

const ROW_HEIGHTS = [26, 36]; // With one line of text, and with two.
const MAX_SPACER_HEIGHT = 8e6; // Browsers cut off elements not much taller than this.
const CELL_PADDING = 12;
const NAME_WIDTHS = { least: 100, wanted: 300 };
const LONGEST_WORD = 13; // About that of a configuration.
const SORT_DEPTH = 3;
/** Given up in this order where there is no room. The pane below has them all. */
const DISPENSABLE = ["agprs", "sgpr_spills", "sgprs", "size", "limiter", "scratch", "lds", "vgpr_spills"];
const UNWANTED = { tones: ["faint", "warning"] };

/** `tones` are the classes of a cell that has 0, and of one that has more. */
function numberColumn(key, heading, width, { tones = ["faint", ""], value = (kernel) => kernel.figures[key], show } = {}) {
  const tone = (kernel) => (value(kernel) === null ? "faint" : tones[value(kernel) ? 1 : 0]);
  const cell = (kernel) =>
    element("td", { className: `number ${tone(kernel)}` }, show?.(kernel) ?? figure(value(kernel)));
  return { key, heading, width, value, cell, className: "number", descendsFirst: key !== "occupancy" };
}

function textColumn(key, heading, texts, { text, title = text, value = text, most, wrapsAtWords = false }) {
  const abbreviator = new Abbreviator(texts);
  const longest = largest(texts.map((one) => one.length));
  const characters = Math.min(Math.max(longest, heading.length), most);
  const className = wrapsAtWords ? "text words" : "text";
  const cell = (kernel, room) =>
    element("td", { className, title: title(kernel) ?? "" }, ...abbreviator.fitted(text(kernel) ?? "", room));
  return { key, heading, characters, longest, wrapsAtWords, value, cell, isWanted: abbreviator.sorted.length > 1 };
}

/** A text that sorts as its numbers do, so that a tile of 64 comes before one of 128. */
const inNumericOrder = (text) => text?.replace(/\d+/g, (digits) => digits.padStart(10, "0")) ?? null;

function columnsFor({ names, sources, figures }) {
  const abbreviator = new Abbreviator(names.map((name) => name.listed));
  const nameCell = ({ name }, room) =>
    element(
      "td",
      { className: "text", title: name.demangled },
      ...abbreviator.fitted(name.short, room, name.heart, name.parameters),
    );
  const configurations = figures.map((one) => one.configuration).filter(Boolean);
  const configuration = textColumn("configuration", "Configuration", configurations, {
    text: (kernel) => kernel.figures.configuration,
    value: (kernel) => inNumericOrder(kernel.figures.configuration),
    most: 34,
    wrapsAtWords: true,
  });
  const source = textColumn(
    "source",
    "Source",
    sources.map((one) => one.label),
    {
      text: (kernel) => kernel.source.label,
      title: (kernel) => kernel.source.path,
      most: configurations.length ? 9 : 16,
    },
  );
  const waves = ({ figures }) => (figures.occupancy_is_upper_bound ? "≤" : "") + figure(figures.occupancy);
  return [
    {
      key: "name",
      heading: "Kernel",
      longest: largest(names.map((name) => name.short.length)),
      value: (kernel) => kernel.name.rank,
      cell: nameCell,
    },
    configurations.length && configuration,
    textColumn(
      "target",
      "Target",
      sources.map((one) => one.target),
      { text: (kernel) => kernel.source.target, value: (kernel) => kernel.source.rank, most: 24 },
    ),
    numberColumn("vgprs", "VGPRs", 58),
    figures.some((one) => one.agprs) && numberColumn("agprs", "AGPRs", 58),
    numberColumn("sgprs", "SGPRs", 58),
    numberColumn("vgpr_spills", "V spills", 62, UNWANTED),
    numberColumn("sgpr_spills", "S spills", 62, UNWANTED),
    numberColumn("scratch", "Scratch", 66, UNWANTED),
    numberColumn("lds", "LDS", 68),
    numberColumn("size", "Code", 72, { value: (kernel) => kernel.size }),
    numberColumn("occupancy", "Waves", 60, { show: waves, tones: ["error", ""] }),
    {
      key: "limiter",
      heading: "Limiter",
      width: 120,
      value: ({ figures }) => figures.limiter && causesOf(figures),
      cell: ({ figures }) =>
        Object.assign(swatch("td", figures.limiter ?? "unknown", causesOf(figures)), { title: causesOf(figures) }),
    },
    source.isWanted && source,
  ].filter(Boolean);
}

/** An order is keys with commas between, such as "-vgprs,name". A minus sign means the largest first. */
function parseOrder(order, columns) {
  const steps = order
    .split(",")
    .map((step) => ({
      column: columns.find(({ key }) => key === step.replace(/^-/, "")),
      descends: step.startsWith("-"),
    }));
  return steps.filter((step) => step.column).slice(0, SORT_DEPTH);
}

/** The order after a click on a heading. What came before settles ties. */
function orderAfterClick(order, columns, column) {
  const steps = parseOrder(order, columns);
  const first = { column, descends: steps[0]?.column === column ? !steps[0].descends : column.descendsFirst };
  const kept = [first, ...steps.filter((step) => step.column !== column)].slice(0, SORT_DEPTH);
  return kept.map((step) => (step.descends ? "-" : "") + step.column.key).join(",");
}

/** Unknown values come last in either direction. */
function sortedBy(items, order, columns) {
  for (const { column, descends } of parseOrder(order, columns).reverse()) {
    const [values, direction, before] = [items.map(column.value), descends ? -1 : 1, items];
    const known = [...values.keys()].filter((index) => values[index] !== null);
    known.sort((a, b) => (values[a] < values[b] ? -direction : values[a] > values[b] ? direction : 0));
    items = known.map((index) => before[index]).concat(before.filter((_, index) => values[index] === null));
  }
  return items;
}

function sortingHeading(column, onClick) {
  const heading = element(
    "th",
    { className: column.className ?? "", onclick: () => onClick(column) },
    element("button", {}, column.heading),
  );
  heading.dataset.key = column.key;
  return heading;
}

function markOrder(headings, order, columns) {
  const [first] = parseOrder(order, columns);
  for (const heading of headings)
    heading.ariaSort = heading.dataset.key === first?.column.key ? (first.descends ? "descending" : "ascending") : null;
}

class KernelTable {
  scroller = find("#scroller");
  table = find("#scroller table");
  rows = [];
  selected = -1;
  drawn = new Map();

  constructor(columns, onSort, onSelect) {
    Object.assign(this, { columns, onSelect });
    this.headings = new Map(columns.map((column) => [column, sortingHeading(column, onSort)]));
    this.scroller.onscroll = () => this.draw();
    this.table.onkeydown = (event) => this.move(event);
    this.fit();
    // Fitting may change the height, which an observer must not do at once.
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(this.scroller);
  }

  get rowsInView() {
    return Math.max(Math.floor(this.scroller.clientHeight / this.rowHeight) - 1, 1);
  }

  get rowsOutOfView() {
    return Math.max(this.rows.length - this.rowsInView, 0);
  }

  get pixelsPerRow() {
    return Math.min(this.rowHeight, MAX_SPACER_HEIGHT / this.rowsOutOfView);
  }

  get firstInView() {
    return Math.max(Math.min(Math.round(this.scroller.scrollTop / this.pixelsPerRow), this.rowsOutOfView), 0);
  }

  /** Chooses the columns that there is room for, and gives the name what is left. */
  fit() {
    const characterWidth = find("#ruler").getBoundingClientRect().width / find("#ruler").textContent.length;
    const whole = this.scroller.clientWidth;
    const widthOf = ({ width = 0, characters }) =>
      characters ? Math.min(Math.ceil((characters + 1.5) * characterWidth) + CELL_PADDING, whole / 4) : width;
    const left = (columns) => whole - sum(columns.map(widthOf));
    const longest = Math.max(this.columns[0].longest * characterWidth + 2 * CELL_PADDING, NAME_WIDTHS.least);
    const wanted = Math.min(NAME_WIDTHS.wanted, longest);
    let shown = this.columns;
    for (const key of DISPENSABLE) if (left(shown) < wanted) shown = shown.filter((column) => column.key !== key);
    const isCut = (column) => column.wrapsAtWords && column.longest > column.characters;
    const lines = left(shown) < longest || shown.some(isCut) ? 2 : 1;
    this.rowHeight = ROW_HEIGHTS[lines - 1];
    this.scroller.style.setProperty("--row-height", `${this.rowHeight}px`);
    this.shown = shown.map((column) => {
      const width = widthOf(column) || Math.max(left(shown), NAME_WIDTHS.least);
      this.headings.get(column).style.width = `${width}px`;
      const perLine = Math.floor((width - CELL_PADDING) / characterWidth) - 1;
      const lostInWrapping = column.wrapsAtWords ? Math.min(LONGEST_WORD, perLine) * (lines - 1) : 0;
      return { cell: column.cell, room: lines * perLine - lostInWrapping };
    });
    this.table.tHead.rows[0].replaceChildren(...shown.map((column) => this.headings.get(column)));
    this.drawn.clear();
    this.draw();
  }

  list(rows, order) {
    this.rows = rows;
    this.table.ariaRowCount = rows.length + 1;
    markOrder(this.headings.values(), order, this.columns);
    this.drawn.clear();
    this.scroller.scrollTop = 0;
    this.draw();
  }

  move(event) {
    const [page, all] = [this.rowsInView, this.rows.length];
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all, End: all }[event.key];
    if (!step || !all || event.altKey) return;
    event.preventDefault();
    this.onSelect(this.rows[Math.max(Math.min(this.selected + step, all - 1), 0)]);
    // The table may reach beyond the window.
    const { top, bottom } = this.drawn.get(this.selected).getBoundingClientRect();
    scrollBy(
      0,
      Math.min(Math.floor(top) - this.rowHeight, 0) ||
        Math.max(Math.ceil(bottom) - document.documentElement.clientHeight, 0),
    );
  }

  select(index) {
    this.selected = index;
    const first = Math.max(Math.min(this.firstInView, index), index - this.rowsInView + 1, 0);
    if (first !== this.firstInView) this.scroller.scrollTop = first * this.pixelsPerRow;
    this.draw();
  }

  /** Rows that stay in view are left alone, and with them any text that is selected. */
  draw() {
    const [first, count] = [this.firstInView, Math.min(this.rowsInView, this.rows.length)];
    const slack = this.scroller.clientHeight - (count + 1) * this.rowHeight;
    find("#spacer").style.height = `${this.rowsOutOfView && this.rowsOutOfView * this.pixelsPerRow + slack}px`;
    const indexes = Array.from({ length: count }, (_, index) => first + index);
    const isSame = this.drawn.size === count && count && indexes.every((index) => this.drawn.has(index));
    if (!isSame) {
      this.drawn = new Map(indexes.map((index) => [index, this.drawn.get(index) ?? this.row(index)]));
      this.table.tBodies[0].replaceChildren(...this.drawn.values());
    }
    for (const [index, row] of this.drawn) row.ariaSelected = index === this.selected;
    this.table.setAttribute("aria-activedescendant", `row-${this.selected}`);
  }

  row(index) {
    const kernel = this.rows[index];
    const cells = this.shown.map(({ cell, room }) => cell(kernel, room));
    return element(
      "tr",
      { id: `row-${index}`, ariaRowIndex: index + 2, onclick: () => this.onSelect(kernel) },
      ...cells,
    );
  }
}
