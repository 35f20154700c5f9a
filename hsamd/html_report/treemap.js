// The treemap: the listed kernels' code by library, target, template and kernel, two levels at a time.

const MOST_TILES = 60;
const HEADING_HEIGHT = 18;
const TONES = 6;
const LEVELS = [
  { noun: "library", of: (kernel) => kernel.source.library, label: (kernel) => kernel.source.shortLibrary },
  { noun: "target", of: (kernel) => kernel.source.target },
  {
    noun: "template",
    of: (kernel) => kernel.name.template,
    label: (kernel) => kernel.name.template.split("::").at(-1),
  },
  {
    noun: "kernel",
    of: (kernel) => kernel,
    label: (kernel) => kernel.figures.configuration ?? kernel.name.short.slice(kernel.name.heart[0]),
  },
];

/** Largest first. The smallest share one group, which has no `first` kernel. */
function groupsOf(kernels, level, most) {
  const groups = [...Map.groupBy(kernels, level.of).values()]
    .map((members) => ({ members, first: members[0], size: sum(members.map((kernel) => kernel.size)) }))
    .sort((a, b) => b.size - a.size);
  if (groups.length <= most) return groups;
  const rest = groups.splice(most - 1);
  return [...groups, { count: rest.length, size: sum(rest.map((group) => group.size)) }];
}

/** Bruls, Huizing and van Wijk's squarified layout: a row takes tiles for as long as that makes them squarer. */
function squarified(groups, width, height) {
  const scale = (width * height) / sum(groups.map((group) => group.size));
  const [areas, boxes] = [groups.map((group) => group.size * scale), []];
  let [left, top] = [0, 0];
  while (areas.length) {
    const isColumn = width - left >= height - top;
    const side = isColumn ? height - top : width - left;
    const worst = (row) => largest(row.map((area) => Math.abs(Math.log((area * side ** 2) / sum(row) ** 2))));
    const row = [areas.shift()];
    while (areas.length && worst([...row, areas[0]]) <= worst(row)) row.push(areas.shift());
    const thickness = sum(row) / side;
    let along = 0;
    for (const length of row.map((area) => area / thickness)) {
      boxes.push(isColumn ? [left, top + along, thickness, length] : [left + along, top, length, thickness]);
      along += length;
    }
    if (isColumn) left += thickness;
    else top += thickness;
  }
  return boxes;
}

function showTreemap(rows, onChoose) {
  const [map, kernels] = [find("#treemap"), rows.filter((kernel) => kernel.size)];
  const varies = (level) => kernels.some((kernel) => level.of(kernel) !== level.of(kernels[0]));
  // Where most kernels have a file of their own, as Triton's do, files say nothing.
  const hasLibraries = new Set(kernels.map(LEVELS[0].of)).size <= kernels.length / 2;
  const [outer = LEVELS.at(-1), inner] = LEVELS.slice(hasLibraries ? 0 : 1).filter(varies);
  const total = byteSize(sum(kernels.map((kernel) => kernel.size)));
  find("#sizes small").textContent =
    `${total} of machine code in the kernels listed below, by ${outer.noun}${inner ? ` and ${inner.noun}` : ""}`;

  function tile(group, level, [left, top, width, height], chosen) {
    const label = group.first ? (level.label ?? level.of)(group.first) : `${figure(group.count)} more`;
    const whole = !group.first ? label : level.noun === "kernel" ? group.first.name.short : level.of(group.first);
    const size = element("small", {}, byteSize(group.size));
    const title = `${whole}\n${size.textContent}`;
    const button = element("button", { title, ariaLabel: title, disabled: !group.first });
    if (width > 36 && height > 16) button.append(element("span", {}, label));
    if (width > 64 && height > 32) button.append(size);
    button.onclick = () => onChoose(chosen);
    const style = { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` };
    return element("div", { className: "tile", style }, button);
  }

  const choice = (group, level) => (group.first ? { [level.noun]: level.of(group.first) } : {});
  const groups = groupsOf(kernels, outer, MOST_TILES);
  const tiles = squarified(groups, map.clientWidth, map.clientHeight).map((box, index) => {
    const [group, width, height] = [groups[index], box[2] - 2, box[3] - 2 - HEADING_HEIGHT];
    const made = tile(group, outer, box, choice(group, outer));
    made.classList.add(group.first ? `tone${index % TONES}` : "unknown");
    if (!inner || !group.first || width < 50 || height < 24) return made;
    const parts = groupsOf(group.members, inner, Math.min(Math.ceil((width * height) / 1500) + 1, MOST_TILES));
    const inside = squarified(parts, width, height).map(([left, top, ...extent], at) =>
      tile(parts[at], inner, [left, top + HEADING_HEIGHT, ...extent], {
        ...choice(group, outer),
        ...choice(parts[at], inner),
      }),
    );
    made.classList.add("divided");
    made.append(...inside);
    return made;
  });
  map.replaceChildren(...tiles);
}
