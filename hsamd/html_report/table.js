// The kernel table. It holds only the rows in view, and stays put while a spacer scrolls behind it.

const ROW_HEIGHT = 26;
const MAX_SPACER_HEIGHT = 8e6; // Browsers cut off elements not much taller than this.

function numberColumn(key, heading, width, { warns = false } = {}) {
  const value = (kernel) => kernel.figures[key];
  const tone = (kernel) => (value(kernel) ? (warns ? "warning" : "") : "faint");
  const cell = (kernel) => element("td", { className: `number ${tone(kernel)}` }, figure(value(kernel)));
  return { heading, width: `${width}px`, value, cell, className: "number", descendsFirst: key !== "occupancy" };
}

const COLUMNS = [
  {
    heading: "Kernel",
    value: (kernel) => kernel.name.rank,
    cell: (kernel) => element("td", { title: kernel.name.demangled }, kernel.name.short),
  },
  {
    heading: "Target",
    width: "var(--target-width)",
    value: (kernel) => kernel.source.rank,
    cell: (kernel) => element("td", { title: kernel.source.target }, kernel.source.target),
  },
  numberColumn("vgprs", "VGPRs", 56),
  numberColumn("agprs", "AGPRs", 56),
  numberColumn("sgprs", "SGPRs", 56),
  numberColumn("vgpr_spills", "V spills", 60, { warns: true }),
  numberColumn("sgpr_spills", "S spills", 60, { warns: true }),
  numberColumn("scratch", "Scratch", 62, { warns: true }),
  numberColumn("lds", "LDS", 64),
  numberColumn("occupancy", "Waves", 58),
  {
    heading: "Limiter",
    width: "112px",
    value: (kernel) => kernel.figures.limiter,
    cell: ({ figures }) => swatch("td", figures.limiter ?? "unknown", LIMITERS[figures.limiter ?? "unknown"]),
  },
];

/** Unknown values come last in either direction. */
function sortedBy(kernels, value, direction) {
  const values = kernels.map(value);
  const known = [...values.keys()].filter((index) => values[index] !== null);
  known.sort((a, b) => (values[a] < values[b] ? -direction : values[a] > values[b] ? direction : 0));
  return known.map((index) => kernels[index]).concat(kernels.filter((_, index) => values[index] === null));
}

class KernelTable {
  scroller = find("#scroller");
  table = find("#scroller table");
  rows = [];

  constructor(kernels, onSelect) {
    Object.assign(this, { kernels, sorted: kernels, onSelect });
    for (const column of COLUMNS) {
      const style = { width: column.width };
      const heading = element(
        "th",
        { className: column.className ?? "", style },
        element("button", {}, column.heading),
      );
      heading.onclick = () => this.sort(column, heading);
      this.table.tHead.rows[0].append(heading);
    }
    this.scroller.onscroll = () => this.draw();
    this.table.onkeydown = (event) => this.move(event);
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  get rowsInView() {
    return Math.max(Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 1, 1);
  }

  get rowsOutOfView() {
    return Math.max(this.rows.length - this.rowsInView, 0);
  }

  get pixelsPerRow() {
    return Math.min(ROW_HEIGHT, MAX_SPACER_HEIGHT / this.rowsOutOfView);
  }

  get firstInView() {
    return Math.max(Math.min(Math.round(this.scroller.scrollTop / this.pixelsPerRow), this.rowsOutOfView), 0);
  }

  filter(keeps) {
    this.keeps = keeps;
    this.rows = this.sorted.filter(keeps);
    this.scroller.scrollTop = 0;
    this.table.ariaRowCount = this.rows.length + 1;
    this.select(0);
  }

  sort(column, heading) {
    const descends = heading.ariaSort ? heading.ariaSort === "ascending" : column.descendsFirst;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = descends ? "descending" : "ascending";
    this.sorted = sortedBy(this.kernels, column.value, descends ? -1 : 1);
    this.filter(this.keeps);
  }

  move(event) {
    const [page, all] = [this.rowsInView, this.rows.length];
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all, End: all }[event.key];
    if (!step) return;
    event.preventDefault();
    this.select(Math.max(Math.min(this.selected + step, all - 1), 0));
  }

  select(index) {
    this.selected = index;
    const first = Math.max(Math.min(this.firstInView, index), index - this.rowsInView + 1);
    if (first !== this.firstInView) this.scroller.scrollTop = first * this.pixelsPerRow;
    this.draw();
    this.onSelect(this.rows[index]);
  }

  draw() {
    const [first, count] = [this.firstInView, Math.min(this.rowsInView, this.rows.length)];
    const slack = this.scroller.clientHeight - (count + 1) * ROW_HEIGHT;
    find("#spacer").style.height = `${this.rowsOutOfView && this.rowsOutOfView * this.pixelsPerRow + slack}px`;
    this.table.tBodies[0].replaceChildren(...Array.from({ length: count }, (_, index) => this.row(first + index)));
    this.table.setAttribute("aria-activedescendant", `row-${this.selected}`);
  }

  row(index) {
    const state = { id: `row-${index}`, ariaRowIndex: index + 2, ariaSelected: index === this.selected };
    const cells = COLUMNS.map((column) => column.cell(this.rows[index]));
    return element("tr", { ...state, onclick: () => this.select(index) }, ...cells);
  }
}
