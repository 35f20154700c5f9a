// The selected kernel: its names and figures, a picture of its argument layout, and its explanation if there is one.

const BYTES_PER_LINE = 32;
let shownKernel;

async function showDetail(kernel, whyUnexplained) {
  const pane = find("#detail");
  if (kernel === shownKernel && pane.firstChild) return;
  shownKernel = kernel;
  pane.ariaBusy = true;
  const explanation = kernel?.explanation && (await unpacked(kernel.explanation));
  if (kernel !== shownKernel) return;
  pane.ariaBusy = false;
  if (!kernel) return pane.replaceChildren(element("p", { className: "faint" }, "No kernel to show."));
  const { name, figures, layout } = kernel;
  const layoutHeading = element(
    "h3",
    {},
    "Argument layout ",
    element("small", {}, counted(figures.kernarg_size, "byte")),
  );
  pane.replaceChildren(
    element("h2", {}, element("code", {}, name.short)),
    element(
      "div",
      {},
      element("h3", {}, "Occupancy ", element("small", {}, figures.occupancy_text)),
      ...limitsOf(figures),
    ),
    element("div", {}, element("h3", {}, "Kernel"), factsOf(kernel)),
    ...(explanation ? explanationParts(explanation) : []),
    element("div", {}, layoutHeading, layout.length ? layoutPicture(layout) : "The metadata places no argument."),
    element("div", {}, layout.length ? layoutTable(layout) : ""),
    explanation ? "" : element("p", { id: "unexplained", className: "faint" }, whyUnexplained),
  );
}

function limitsOf({ limits, max_waves: most, saving }) {
  const rows = limits.map(([resource, amount, waves, isLimiting]) => {
    const bar = element("div", {
      className: `bar ${isLimiting ? resource : "unknown"}`,
      style: { width: percent(waves, most) },
    });
    const cells = [
      element("td", {}, LIMITERS[resource]),
      element("td", {}, amount),
      element("td", {}, bar),
      numberCell(waves),
    ];
    return element("tr", { className: isLimiting ? "limiting" : "" }, ...cells);
  });
  return [element("table", { id: "limits" }, ...rows), element("p", { id: "saving" }, saving ?? "")];
}

function factsOf({ name, source, figures, size }) {
  const shown = (key) => figure(figures[key]);
  const facts = {
    Target: `${source.target}, wave${figures.wavefront_size ?? " size unknown"}`,
    Configuration: figures.configuration,
    Registers: `${shown("vgprs")} VGPRs${figures.agprs ? `, of which ${shown("agprs")} AGPRs` : ""}; ${shown("sgprs")} SGPRs`,
    Spills:
      (figures.vgpr_spills ?? figures.sgpr_spills) === null
        ? "not stated"
        : `${shown("vgpr_spills")} VGPRs; ${shown("sgpr_spills")} SGPRs`,
    Bytes: `${shown("scratch")} of scratch; ${shown("lds")} of LDS; ${figure(size)} of code`,
    Workgroup: `at most ${shown("max_workgroup_size")} work-items`,
    Hostcall: figures.hostcall && "yes",
    Source: source.path,
    Signature: name.demangled !== name.mangled && element("code", {}, name.demangled),
    Name: element("code", {}, name.mangled),
  };
  const stated = Object.entries(facts).filter(([, value]) => value);
  return element("dl", {}, ...stated.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]));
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
    const title = `${slot.label} ${slot.type} ${slot.kind}\n${counted(slot.size, "byte")} at offset ${slot.offset}`;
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
  const rows = layout.map(({ offset, size, role, label, type, kind }) => [
    offset,
    size,
    swatch("span", role, label),
    type,
    kind,
  ]);
  return smallTable("arguments", ["Offset", "Size", "Argument", "Type", "Kind"], rows);
}
