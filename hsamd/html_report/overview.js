// The top of the page: totals, targets, the occupancy chart, coverage, findings and damage.

const LIMITERS = {
  vgprs: "VGPRs",
  sgprs: "SGPRs",
  lds: "LDS",
  workgroup: "Workgroup",
  none: "At maximum",
  unknown: "Unknown",
};
const TALLEST_BAR = 80; // Per cent of the chart's height.
const TARGET_COLUMNS = [
  { key: "target", heading: "Target", value: (target) => target.rank },
  ...Object.entries({ entries: "Entries", kernels: "Kernels", size: "Size" }).map(([key, heading]) => ({
    key,
    heading,
    value: (target) => target[key],
    className: "number",
    descendsFirst: true,
  })),
];
const LARGEST_FIRST = "-size";

const causesOf = ({ limiter, limits }) =>
  limits
    .filter((limit) => limit[3])
    .map(([resource]) => LIMITERS[resource])
    .join(" + ") || LIMITERS[limiter ?? "unknown"];

function showTotals(targets) {
  const total = (key) => sum(targets.map((target) => target[key]));
  find("#totals").textContent = [
    counted(targets.length, "target"),
    counted(total("entries"), "entry", "entries"),
    counted(total("kernels"), "kernel"),
    `${byteSize(total("size"))} of GPU code`,
  ].join(" · ");
}

function showTargets(targets, order, onChoose) {
  const widest = largest(targets.map((target) => target.size));
  const rows = sortedBy(targets, order, TARGET_COLUMNS).map(({ name, entries, kernels, size }) => {
    const button = element("button", { title: "List its kernels", onclick: () => onChoose(name) }, name);
    const bar = element("div", { className: "bar", style: { width: percent(size, widest) } });
    const figures = [figure(entries), figure(kernels), byteSize(size)].map(numberCell);
    return element("tr", {}, element("td", {}, button), ...figures, element("td", {}, bar));
  });
  find("#targets tbody").replaceChildren(...rows);
  markOrder(document.querySelectorAll("#targets th"), order, TARGET_COLUMNS);
}

function showCoverage({ gpus, rows, served }, isDamaged) {
  const labels = shortPaths(rows.map(([source]) => source));
  const cells = rows.map(([source, counts, releases]) => [
    element("span", { title: source }, labels.get(source) || source),
    ...counts.map((count) => count ?? element("span", { className: "error", title: "Not served" }, "✕")),
    releases ?? "–",
  ]);
  const items = served.map(([gpu, products, rocm]) =>
    element("li", {}, gpu, ` with ROCm ${rocm ?? "not known"} `, element("small", {}, products.join(", "))),
  );
  const verdict = items.length ? `${counted(items.length, "GPU")} served by all` : "No GPU is served by all";
  find("#coverage").append(
    smallTable("libraries", ["Library", ...gpus, "ROCm"], cells),
    isDamaged
      ? element("p", {}, "What could not be read may serve none of these.")
      : element("details", { id: "served" }, element("summary", {}, verdict), element("ul", {}, ...items)),
  );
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
    element("div", { className: `bar ${key}`, style: { height: `${(TALLEST_BAR * counts[key]) / tallest}%` } }),
  );
  const [above, below] = [
    element("span", { className: "faint" }, total ? figure(total) : ""),
    element("b", {}, waves ?? "?"),
  ];
  return element("div", { role: "listitem", title, ariaLabel: title }, above, ...bars, below);
}

function showFindings({ rules, sources, names, messages }, onFollow) {
  const total = (severity) =>
    sum(rules.filter((rule) => rule.severity === severity).map((rule) => rule.findings.length));
  find("#findings small").textContent = `${counted(total("error"), "error")}, ${counted(total("warning"), "warning")}`;

  function toItem([source, name, message]) {
    const { path } = sources[source];
    const link = (view, text) => element("a", { href: hashOf(view), onclick: onFollow }, text);
    const links = [link({ source: path }, path)];
    if (name !== null)
      links.push(" · ", link({ source: path, kernel: names[name].mangled, in: path }, names[name].short));
    return element("li", {}, messages[message], element("br"), element("small", {}, ...links));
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
