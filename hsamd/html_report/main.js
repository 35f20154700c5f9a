// Unpacks what `contents.py` wrote, and draws the page for the view in the address.

const data = JSON.parse(find("#data").textContent);
const withKeys = (keys) => (values) => Object.fromEntries(keys.map((key, index) => [key, values[index]]));

data.targets.forEach((target, rank) => (target.rank = rank));
const targetRanks = new Map(data.targets.map(({ name, rank }) => [name, rank]));
const shortLibraries = shortPaths(data.sources.map(([, , library]) => library));
data.sources = data.sources.map(([path, target, library]) => {
  // One library may hold a kernel once for each of its translation units, which are numbered.
  const [shortLibrary, unit] = [shortLibraries.get(library), path.slice(library.length).match(/\[\d+\]/g) ?? []];
  const label = (shortLibraries.size === 1 && unit.length ? "unit " : shortLibrary) + unit.join("");
  return { path, target, library, shortLibrary, label, rank: targetRanks.get(target) };
});

data.names = data.names.map(([mangled, result, short, parameters]) => {
  const template = short.split("<")[0];
  const heart = [template.includes("::") ? template.lastIndexOf("::") + 2 : 0, template.length];
  return {
    mangled,
    demangled: result + short + parameters,
    short,
    parameters,
    listed: short + parameters,
    template,
    heart,
  };
});
const byName = new Intl.Collator("en", { numeric: true }).compare;
data.names.toSorted((a, b) => byName(a.listed, b.listed)).forEach((name, rank) => (name.rank = rank));

data.figures = data.figures.map(withKeys(data.figure_keys));
const layouts = data.layouts.map((slots) => slots.map(withKeys(data.slot_keys)));
const kernels = data.kernels.map(([source, name, figures, layout, size], index) => ({
  source: data.sources[source],
  name: data.names[name],
  figures: data.figures[figures],
  layout: layouts[layout],
  size,
  explanation: data.explanations[index],
}));

const address = new Address(show);
const columns = columnsFor(data);
// The folders of a Triton cache are named by hash, so the order of the files means nothing there.
const usualOrder = data.figures.every((one) => one.configuration) ? "name,target,configuration" : "";
const orderOf = (view) => view.sort || usualOrder;
const selecting = ({ name, source }) => ({ kernel: name.mangled, in: source.path });
const table = new KernelTable(
  columns,
  (column) => address.go({ sort: orderAfterClick(orderOf(address.view), columns, column) }),
  (kernel) => {
    clicked = kernel;
    address.amend(selecting(kernel));
  },
);
const FILTER_KEYS = ["search", "similar", "library", "source", "target", "template", "spilling"];
let [shownView, listing, clicked] = [{}, null, null];

function show(view) {
  const differs = (...keys) => keys.some((key) => view[key] !== shownView[key]);
  if (find("#search").value !== view.search) find("#search").value = view.search;
  find("#target").value = view.target;
  find("#spilling").checked = Boolean(view.spilling);
  if (differs("targets")) showTargets(data.targets, view.targets || LARGEST_FIRST, (target) => address.go({ target }));
  if (differs(...FILTER_KEYS)) {
    listing = listed(kernels, data.names, data.sources, view);
    const isAll = listing.rows.length === kernels.length;
    find("#count").textContent = figure(listing.rows.length) + (isAll ? "" : ` of ${figure(kernels.length)}`);
    showChips(view);
    showOccupancy(listing.rows);
    showTreemap(listing.rows, chooseTile);
  }
  if (differs(...FILTER_KEYS, "sort")) table.list(sortedBy(listing.rows, orderOf(view), columns), orderOf(view));
  const isSelected = ({ name, source }) => name.mangled === view.kernel && source.path === view.in;
  // Invalid metadata may list a name twice, and the address then cannot say which is meant.
  const own = clicked && isSelected(clicked) ? table.rows.indexOf(clicked) : -1;
  table.select(own >= 0 ? own : Math.max(table.rows.findIndex(isSelected), 0));
  shownView = view;
  return showDetail(table.rows[table.selected], data.why_unexplained);
}

function showChips(view) {
  const chip = (text, changes) => element("button", { onclick: () => address.go(changes) }, text);
  const chips = ["library", "source", "target", "template"]
    .filter((key) => view[key])
    .map((key) => chip(`${key}: ${view[key]} ✕`, { [key]: "" }));
  if (listing.similar)
    chips.push(chip(`Exactly this name. Show ${figure(listing.similar)} more that match`, { similar: "1" }));
  find("#chips").replaceChildren(...chips);
}

function chooseTile({ kernel, ...filters }) {
  address.go({ ...filters, ...(kernel && selecting(kernel)) });
  if (kernel) goToKernels();
}

function goToKernels() {
  find("#kernels").scrollIntoView();
  table.table.focus({ preventScroll: true });
}

find("#search").oninput = ({ target }) => address.amend({ search: target.value, similar: "" });
find("#target").onchange = ({ target }) => address.go({ target: target.value });
find("#spilling").onchange = ({ target }) => address.go({ spilling: target.checked ? "1" : "" });
find("#export").onclick = () => saveCsv(table.rows, data.columns);
find("#skip").onclick = goToKernels;
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === find("#search")) return;
  event.preventDefault();
  find("#search").focus();
};

const sortTargets = (column) =>
  address.go({ targets: orderAfterClick(address.view.targets || LARGEST_FIRST, TARGET_COLUMNS, column) });
find("#targets thead tr").append(...TARGET_COLUMNS.map((column) => sortingHeading(column, sortTargets)), element("td"));
find("#target").append(...data.targets.map(({ name }) => element("option", { value: name }, name)));
find("#scroller").style.setProperty("--rows", Math.max(kernels.length, 1) + 1);
showTotals(data.targets);
showDamage(data.damage);
showCoverage(data.coverage, data.damage.length > 0);
showFindings(data, () => setTimeout(goToKernels));
address.read().then(() => location.hash.length > 1 && goToKernels());
let mapWidth = find("#treemap").clientWidth;
new ResizeObserver(([{ target }]) => {
  if (target.clientWidth !== mapWidth) showTreemap(listing.rows, chooseTile);
  mapWidth = target.clientWidth;
}).observe(find("#treemap"));
