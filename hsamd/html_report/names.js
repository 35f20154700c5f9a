// Fitting names and paths into a column, so that they keep what tells them apart.

/** Words end before a capital too, and long ones come in pieces. */
const WORDS = /_{0,2}(?:[A-Z]?[a-z][a-z\d]{0,9}|[A-Z\d]{1,8})\W{0,3}|[^]/gu;

/** The first index from `low` on at which `isBefore` fails. */
function boundary(items, low, high, isBefore) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Abbreviator {
  constructor(texts) {
    this.sorted = [...new Set(texts)].sort();
  }

  /** A word is telling if some other text is the same up to it, and differs in it. */
  words(...parts) {
    let [prefix, low, high] = ["", 0, this.sorted.length];
    return parts
      .flatMap((part) => part.match(WORDS) ?? [])
      .map((word) => {
        const [start, alike] = [prefix.length, high - low];
        prefix += word;
        low = boundary(this.sorted, low, high, (other) => other < prefix);
        high = boundary(this.sorted, low, high, (other) => other.startsWith(prefix));
        return { word, start, isTelling: high - low < alike };
      });
  }

  /**
   * Nodes that show at most `room` characters. What is left out is still there to be copied.
   * `heart` is the range of characters that says what it is. The `suffix` is shown only if it is telling.
   */
  fitted(text, room, heart = [0, 0], suffix = "") {
    const withSuffix = this.words(text, suffix);
    const isWanted = withSuffix.some(({ start, isTelling }) => isTelling && start >= text.length);
    const words = withSuffix.filter(({ start }) => isWanted || start < text.length);
    const whole = words.map(({ word }) => word).join("");
    if (whole.length <= room) return [whole];
    const inHeart = words.filter(({ start }) => start >= heart[0] && start < heart[1]);
    const telling = words.filter(({ isTelling }) => isTelling).reverse();
    const later = words.filter(({ start }) => start >= heart[1]);
    const runs = () => {
      const found = [];
      for (const { word, isKept = false } of words)
        if (found.at(-1)?.isKept === isKept) found.at(-1).text += word;
        else found.push({ text: word, isKept });
      return found;
    };
    const keep = (one) => {
      one.isKept = true;
      return (one.isKept = sum(runs().map((run) => (run.isKept ? run.text.length : 1))) <= room);
    };
    // Each kind of word is kept for as long as there is room, so that there are few gaps.
    for (const kind of [inHeart.slice(0, 1), telling, inHeart, later, words])
      kind.every((one) => one.isKept || keep(one));
    return runs().map((run) => (run.isKept ? run.text : element("span", { className: "elided" }, run.text)));
  }
}

/** For each path, its last part, after as many of its folders as it takes to tell it from the others. */
function shortPaths(paths) {
  const short = new Map();
  for (const [name, alike] of Map.groupBy(new Set(paths), (path) => path.split(/[/\\!]/).at(-1))) {
    const parts = alike.map((path) => path.split(/[/\\!]/));
    const first = parts[0].findIndex((part, index) => parts.some((other) => other[index] !== part));
    alike.forEach((path, index) => short.set(path, alike.length > 1 ? parts[index].slice(first).join("/") : name));
  }
  return short;
}
