// The top of the page: totals, targets, the occupancy chart, findings and damage.

const LIMITERS = {
  vgprs: "VGPRs",
  sgprs: "SGPRs",
  lds: "LDS",
  workgroup: "Workgroup",
  none: "At maximum",
  unknown: "Unknown",
};
const CHART_HEIGHT = 140;

function showTargets(targets, onChoose) {
  const total = (key) => sum(targets.map((target) => target[key]));
  find("#totals").textContent = [
    counted(targets.length, "target"),
    counted(total("entries"), "entry", "entries"),
    counted(total("kernels"), "kernel"),
    `${byteSize(total("size"))} of GPU code`,
  ].join(" · ");
  const widest = largest(targets.map((target) => target.size));
  for (const { name, entries, kernels, size } of targets) {
    const button = element("button", { title: "List its kernels", onclick: () => onChoose(name) }, name);
    const bar = element("div", { className: "bar", style: { width: percent(size, widest) } });
    const figures = [figure(entries), figure(kernels), byteSize(size)].map(numberCell);
    find("#targets tbody").append(element("tr", {}, element("td", {}, button), ...figures, element("td", {}, bar)));
    find("#target").append(element("option", { value: name }, name));
  }
}

function showOccupancy(kernels) {
  const byWaves = new Map();
  const byLimiter = {};
  for (const { figures } of kernels) {
    const limiter = figures.limiter ?? "unknown";
    if (!byWaves.has(figures.occupancy)) byWaves.set(figures.occupancy, {});
    const counts = byWaves.get(figures.occupancy);
    counts[limiter] = (counts[limiter] ?? 0) + 1;
    byLimiter[limiter] = (byLimiter[limiter] ?? 0) + 1;
  }
  const tallest = largest([...byWaves.values()].map((counts) => sum(Object.values(counts))));
  const steps = Array.from({ length: largest([...byWaves.keys()]) }, (_, index) => index + 1);
  if (byWaves.has(0)) steps.unshift(0);
  if (byWaves.has(null)) steps.push(null);
  find("#chart").replaceChildren(...steps.map((waves) => chartColumn(waves, byWaves.get(waves) ?? {}, tallest)));
  const toItem = (key) => swatch("li", key, `${LIMITERS[key]} `, element("small", {}, figure(byLimiter[key])));
  find("#limiters").replaceChildren(...limitersIn(byLimiter).map(toItem));
}

const limitersIn = (counts) => Object.keys(LIMITERS).filter((limiter) => counts[limiter]);

function chartColumn(waves, counts, tallest) {
  const total = sum(Object.values(counts));
  const heading = `${waves === null ? "Unknown" : counted(waves, "wave")}: ${counted(total, "kernel")}`;
  const title = [heading, ...limitersIn(counts).map((key) => `${LIMITERS[key]}: ${figure(counts[key])}`)].join("\n");
  const bars = limitersIn(counts).map((key) =>
    element("div", { className: `bar ${key}`, style: { height: `${(CHART_HEIGHT * counts[key]) / tallest}px` } }),
  );
  const [above, below] = [
    element("span", { className: "faint" }, total ? figure(total) : ""),
    element("b", {}, waves ?? "?"),
  ];
  return element("div", { role: "listitem", title, ariaLabel: title }, above, ...bars, below);
}

function showFindings({ rules, sources, names, messages }, onChoose) {
  const total = (severity) =>
    sum(rules.filter((rule) => rule.severity === severity).map((rule) => rule.findings.length));
  find("#findings small").textContent = `${counted(total("error"), "error")}, ${counted(total("warning"), "warning")}`;

  function toItem([source, name, message]) {
    const item = element("li", {}, messages[message], element("br"), element("small", {}, sources[source].path, " "));
    if (name !== null)
      item.append(element("a", { href: "#kernels", onclick: () => onChoose(source, name) }, names[name].short));
    return item;
  }

  for (const { severity, rule, findings } of rules) {
    const label = [
      element("b", { className: severity }, severity),
      ` ${rule} `,
      element("small", {}, figure(findings.length)),
    ];
    const list = element("ul");
    listInBatches(list, findings, toItem);
    find("#findings").append(element("details", {}, element("summary", {}, ...label), list));
  }
}

function showDamage(messages) {
  find("#damage").hidden = !messages.length;
  listInBatches(find("#damage ul"), messages, (message) => element("li", {}, message));
}
