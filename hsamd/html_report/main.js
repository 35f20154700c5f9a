// Unpacks what `contents.py` wrote, and ties the controls to the table and the chart.

const data = JSON.parse(find("#data").textContent);
const targetRanks = new Map(data.targets.map((target, rank) => [target.name, rank]));

data.sources = data.sources.map(([path, target]) => ({ path, target, rank: targetRanks.get(target) }));
data.names = data.names.map(([mangled, ...parts]) => ({ mangled, demangled: parts.join(""), short: parts[1] }));
data.names.toSorted((a, b) => (a.short > b.short) - (a.short < b.short)).forEach((name, rank) => (name.rank = rank));

const withKeys = (keys) => (values) => Object.fromEntries(keys.map((key, index) => [key, values[index]]));
const figureSets = data.figures.map(withKeys(data.figure_keys));
const layouts = data.layouts.map((slots) => slots.map(withKeys(data.slot_keys)));
const kernels = data.kernels.map(([source, name, figures, layout]) => ({
  source: data.sources[source],
  name: data.names[name],
  figures: figureSets[figures],
  layout: layouts[layout],
}));
const longestTarget = largest(data.targets.map((target) => target.name.length));
find("#scroller").style.setProperty("--target-width", `${Math.min(longestTarget, 24) + 3}ch`);
const table = new KernelTable(kernels, showDetail);

function applyFilters() {
  const words = find("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [target, onlySpilling] = [find("#target").value, find("#spilling").checked];
  // A name stands once for each target, but is searched only once.
  for (const name of data.names) {
    name.matches = words.every((word) =>
      (name.folded ??= `${name.demangled} ${name.mangled}`.toLowerCase()).includes(word),
    );
  }
  table.filter(
    ({ name, source, figures }) =>
      name.matches &&
      (!target || source.target === target) &&
      (!onlySpilling || figures.vgpr_spills || figures.sgpr_spills),
  );
  const isAll = table.rows.length === kernels.length;
  find("#count").textContent = figure(table.rows.length) + (isAll ? "" : ` of ${figure(kernels.length)}`);
  showOccupancy(table.rows);
}

function chooseTarget(target) {
  find("#target").value = target;
  applyFilters();
}

function chooseKernel(source, name) {
  const chosen = kernels.find((kernel) => kernel.source === data.sources[source] && kernel.name === data.names[name]);
  // Findings call a kernel without a name by its number, which no search finds.
  find("#search").value = chosen?.name.mangled ?? "";
  find("#spilling").checked = false;
  chooseTarget(data.sources[source].target);
  if (chosen) table.select(table.rows.indexOf(chosen));
}

find(".controls").oninput = applyFilters;
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === find("#search")) return;
  event.preventDefault();
  find("#search").focus();
};

showDamage(data.damage);
showTargets(data.targets, chooseTarget);
showFindings(data, chooseKernel);
applyFilters();
