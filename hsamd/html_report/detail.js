// The selected kernel: its names, a picture of its argument layout, and the figures that the table leaves out.

const BYTES_PER_LINE = 32;

function showDetail(kernel) {
  const pane = find("#detail");
  if (!kernel) return pane.replaceChildren(element("p", { className: "faint" }, "No kernel to show."));
  const { name, source, figures, layout } = kernel;
  const facts = {
    "Wavefront size": figure(figures.wavefront_size),
    "Max. workgroup": figure(figures.max_workgroup_size),
    Hostcall: figures.hostcall ? "yes" : "no",
    Source: source.path,
    Signature: element("code", {}, name.demangled),
    Name: element("code", {}, name.mangled),
  };
  pane.replaceChildren(
    element("code", {}, name.short),
    element("h3", {}, "Arguments ", element("small", {}, counted(figures.kernarg_size, "byte"))),
    ...(layout.length ? [layoutPicture(layout), layoutTable(layout)] : ["The metadata places none."]),
    element("h3", {}, "Kernel"),
    element(
      "dl",
      {},
      ...Object.entries(facts).flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]),
    ),
  );
}

/** The pieces of a slot, a line each. Of a long slot only both ends are drawn, whatever size it claims. */
function piecesOf({ offset, size }) {
  const [first, last] = [offset, offset + size - 1].map((byte) => byte - (byte % BYTES_PER_LINE));
  const starts =
    last - first === 2 * BYTES_PER_LINE ? [first, first + BYTES_PER_LINE, last] : [...new Set([first, last])];
  return starts.map((start) => ({
    start,
    from: Math.max(offset - start, 0),
    to: Math.min(offset + size - start, BYTES_PER_LINE),
  }));
}

function layoutPicture(layout) {
  const lines = new Map();
  for (const slot of layout.filter((slot) => slot.size > 0)) {
    const title = `${slot.label} ${slot.type}\n${counted(slot.size, "byte")} at offset ${slot.offset}`;
    const label = slot.role === "padding" ? "" : slot.label.replace(/^hidden_/, "");
    for (const { start, from, to } of piecesOf(slot)) {
      const style = { left: percent(from, BYTES_PER_LINE), width: percent(to - from, BYTES_PER_LINE) };
      if (!lines.has(start)) lines.set(start, element("div"));
      lines.get(start).append(element("div", { className: `piece ${slot.role}`, title, style }, label));
    }
  }
  const picture = element("div", { id: "layout", role: "img", ariaLabel: "The layout, which the next table lists" });
  const starts = [...lines.keys()].sort((a, b) => a - b);
  const gutter = { className: "faint", style: { width: `${String(starts.at(-1)).length + 1}ch` } };
  const addLine = (label, pieces) =>
    picture.append(element("div", { className: "line" }, element("span", gutter, label), pieces));
  starts.forEach((start, index) => {
    if (start > starts[index - 1] + BYTES_PER_LINE) addLine("⋮", "");
    addLine(start, lines.get(start));
  });
  const roles = [...new Set(layout.map((slot) => slot.role))];
  picture.append(element("ul", { className: "legend" }, ...roles.map((role) => swatch("li", role, role))));
  return picture;
}

function layoutTable(layout) {
  const headings = ["Offset", "Size"].map((text) => element("th", { className: "number" }, text));
  const body = element("tbody");
  for (const { offset, size, role, label, type } of layout) {
    const argument = swatch("td", role, `${label} `, element("span", { className: "faint" }, type));
    body.append(element("tr", {}, numberCell(offset), numberCell(size), argument));
  }
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...headings, element("th", {}, "Argument"))),
    body,
  );
}
