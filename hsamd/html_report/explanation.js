// What `explain` says about the selected kernel, and its code. `explanations.py` has put it into words.

const CODE_LINE_HEIGHT = 17;
const LINES_PER_BLOCK = 200;
const PLOT = { width: 1000, height: 100 };
const hex = (address) => `0x${address.toString(16)}`;

async function unpacked(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const liveAt = ({ live }, address) => live[boundary(live, 0, live.length, ([start]) => start <= address) - 1]?.[1];

function explanationParts(explanation) {
  const code = new CodeView(explanation);
  const link = (text, address) =>
    element("button", { title: `Show the code at ${hex(address)}`, onclick: () => code.show(address) }, text);
  const heading = (title, text) => element("h3", {}, `${title} `, element("small", {}, text));
  const siteRow = ({ where, stores, loads, loop, kind }) => [
    link(where, Math.min(stores[0] ?? Infinity, loads[0] ?? Infinity)),
    stores.length,
    loads.length,
    loop ?? "–",
    kind,
  ];
  const loopRow = ({ number, depth, where, address, mix, loads }) => [
    `${"\u2003".repeat(Math.min(depth - 1, 4))}${number}`,
    link(where, address),
    ...mix,
    loads,
  ];
  const { sites, loops } = explanation;
  const findings = element(
    "div",
    { id: "explanation" },
    heading("Live VGPRs", explanation.peak_text),
    plot(explanation, (address) => code.show(address)),
    heading(explanation.scratch_heading, explanation.scratch_text),
    sites.length ? smallTable("sites", ["Where", "Stores", "Loads", "In loop", "Kind"], sites.map(siteRow)) : "",
    heading("Loops", loops.length ? figure(loops.length) : "none"),
    loops.length
      ? smallTable(
          "loops",
          ["Loop", "Where", "Total", "Matrix", "Vector", "Scalar", "LDS", "Memory", "Loads"],
          loops.map(loopRow),
        )
      : "",
    heading("Arguments", explanation.arguments_text),
    ...explanation.caveats.map((caveat) => heading("Left out", caveat)),
  );
  return [findings, element("div", {}, heading("Code", "with the live VGPRs at each instruction"), code.box)];
}

function plot(explanation, onChoose) {
  const { address: start, size, live, top, peak, loops, sites } = explanation;
  const isOwn = (address) => address >= start && address < start + size;
  const x = (address) => (((address - start) / (size || 1)) * PLOT.width).toFixed(1);
  const y = (count) => ((1 - count / (top || 1)) * PLOT.height).toFixed(1);
  const steps = live.map(([address, count]) => `H${x(address)}V${y(count)}`).join("");
  const picture = (className, height, ...parts) =>
    svg("svg", { class: className, viewBox: `0 0 ${PLOT.width} ${height}`, preserveAspectRatio: "none" }, ...parts);
  const area = picture(
    "area",
    PLOT.height,
    svg("path", { d: `M0 ${PLOT.height}${steps}H${PLOT.width}V${PLOT.height}Z` }),
    svg("path", { class: "peak", d: `M${x(peak)} 0V${PLOT.height}` }),
  );
  area.setAttribute("role", "img");
  area.setAttribute("aria-label", `Live VGPRs along the code: ${explanation.peak_text}`);
  const strip = (label, content) =>
    element("div", { className: "strip" }, element("span", { className: "faint" }, label), content);
  const strips = [strip(`${top}`, area)];
  for (const [depth, same] of Map.groupBy(
    loops.filter((loop) => isOwn(loop.start) && loop.depth <= 4),
    (loop) => loop.depth,
  )) {
    const bars = same.map(({ number, start: first, end }) =>
      element(
        "div",
        {
          className: "loop",
          title: `Loop ${number}`,
          style: { left: percent(first - start, size), width: percent(end - first, size) },
        },
        number,
      ),
    );
    strips.push(strip(depth === 1 ? "loops" : "", element("div", {}, ...bars)));
  }
  for (const way of ["stores", "loads"]) {
    const ticks = sites
      .filter((site) => site.is_marked)
      .flatMap((site) => site[way].filter(isOwn).map((address) => `M${x(address)} 0V1`));
    if (ticks.length) strips.push(strip(way, picture("ticks", 1, svg("path", { d: ticks.join("") }))));
  }
  const reading = element("span", {}, "Click to see the code");
  strips.push(
    strip(
      "",
      element(
        "div",
        { className: "axis faint" },
        element("span", {}, hex(start)),
        reading,
        element("span", {}, hex(start + size)),
      ),
    ),
  );
  function addressAt({ clientX }) {
    const { left, width } = area.getBoundingClientRect();
    return start + 4 * Math.floor((Math.min(Math.max((clientX - left) / width, 0), 0.9999) * size) / 4);
  }
  const onmousemove = (event) =>
    (reading.textContent = `${liveAt(explanation, addressAt(event))} live at ${hex(addressAt(event))}`);
  return element("div", { id: "plot", onmousemove, onclick: (event) => onChoose(addressAt(event)) }, ...strips);
}

/** The listing, in blocks that the browser lays out only when they come into view. */
class CodeView {
  box = element("div", { id: "code", tabIndex: 0, role: "region", ariaLabel: "Machine code" });
  marker = element("div", { id: "marker" });

  constructor(explanation) {
    const { address: start, size, code, sites } = explanation;
    const marked = new Set(sites.flatMap((site) => [...site.stores, ...site.loads]));
    this.addresses = code.map(([address]) => address);
    const digits = hex(largest(this.addresses)).length;
    const line = ([address, text]) => {
      if (address === null)
        return [element("span", { className: text.endsWith(":") ? "label" : "comment" }, text), "\n"];
      const count = address >= start && address < start + size ? liveAt(explanation, address) : "";
      const margin = `${hex(address).padStart(digits + 1)} ${String(count).padStart(4)}  `;
      return [margin, marked.has(address) ? element("span", { className: "error" }, text) : text, "\n"];
    };
    for (let first = 0; first < code.length; first += LINES_PER_BLOCK) {
      const lines = code.slice(first, first + LINES_PER_BLOCK);
      const style = {
        height: `${lines.length * CODE_LINE_HEIGHT}px`,
        minWidth: `${largest(lines.map(([, text]) => text.length)) + digits + 9}ch`,
      };
      const block = element("pre", { style }, ...lines.flatMap(line));
      block.normalize();
      this.box.append(block);
    }
    this.box.append(this.marker);
    requestAnimationFrame(() => this.mark(explanation.peak));
  }

  mark(address) {
    const top = this.addresses.findLastIndex((one) => one !== null && one <= address) * CODE_LINE_HEIGHT;
    this.marker.style.top = `${top}px`;
    this.box.scrollTop = top - this.box.clientHeight / 3;
  }

  show(address) {
    this.mark(address);
    this.box.scrollIntoView({ block: "nearest" });
  }
}
