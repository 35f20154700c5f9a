// Which kernels a view lists.

/** Gives the kernels, and how many more there are whose names only hold the one that was asked for. */
function listed(kernels, names, sources, view) {
  const candidates = kernels.filter(
    ({ name, source, figures }) =>
      (!view.library || source.library === view.library) &&
      (!view.source || source.path === view.source) &&
      (!view.target || source.target === view.target) &&
      (!view.template || name.template === view.template) &&
      (!view.spilling || figures.vgpr_spills || figures.sgpr_spills),
  );
  const query = view.search.trim();
  if (!query) return { rows: candidates, similar: 0 };
  const holding = candidates.filter(holdsWords(wordsOf(query.toLowerCase(), names), names, sources));
  const isNamed = ({ mangled, demangled, short }) => [mangled, `${mangled}.kd`, demangled, short].includes(query);
  const named = new Set(view.similar ? [] : names.filter(isNamed));
  if (!named.size) return { rows: holding, similar: 0 };
  const rows = candidates.filter(({ name }) => named.has(name));
  return { rows, similar: holding.filter(({ name }) => !named.has(name)).length };
}

const foldedName = (name) => (name.folded ??= `${name.demangled} ${name.mangled}`.toLowerCase());

/** A piece of a C++ name is one word, spaces and all: its numbers say little on their own. */
function wordsOf(query, names) {
  const isPiece = /[<(,]/.test(query) && names.some((name) => foldedName(name).includes(query));
  return isPiece ? [query] : query.split(/\s+/);
}

function holdsWords(words, names, sources) {
  // A name stands once for each target, and a source once for each kernel, but each is searched only once.
  const lacking = new Map(names.map((name) => [name, words.filter((word) => !foldedName(name).includes(word))]));
  const held = new Map(
    sources.map((source) => {
      const text = `${source.path} ${source.target}`.toLowerCase();
      return [source, words.filter((word) => text.includes(word))];
    }),
  );
  return ({ name, source, figures }) =>
    lacking
      .get(name)
      .every((word) => held.get(source).includes(word) || figures.configuration?.toLowerCase().includes(word));
}
