// Fitting names and paths into a column, so that they keep what tells them apart.

const WORDS = /[^\W_]+[\W_]*|[\W_]+/g;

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
  words(text) {
    let [prefix, low, high] = ["", 0, this.sorted.length];
    return (text.match(WORDS) ?? []).map((word) => {
      const [start, alike] = [prefix.length, high - low];
      prefix += word;
      low = boundary(this.sorted, low, high, (other) => other < prefix);
      high = boundary(this.sorted, low, high, (other) => other.startsWith(prefix));
      return { word, start, isTelling: high - low < alike };
    });
  }

  /**
   * Nodes that show at most `room` characters. What is left out is still there to be copied.
   * `heart` is the range of characters that says what it is. From `optional` on, only telling words are wanted.
   */
  fitted(text, room, heart, optional = text.length) {
    let words = this.words(text);
    if (!words.some(({ start, isTelling }) => isTelling && start >= optional))
      words = words.filter(({ start }) => start < optional).map((one) => ({ ...one, word: one.word.slice(0, optional - one.start) }));
    const inHeart = words.filter(({ start }) => start >= heart[0] && start < heart[1]);
    const telling = words.filter(({ isTelling }) => isTelling).reverse();
    const byWorth = new Set([...inHeart.slice(0, 1), ...telling, ...inHeart, ...words.filter(({ start }) => start >= heart[1]), ...words]);
    const runs = () => {
      const found = [];
      for (const { word, isKept = false } of words)
        if (found.at(-1)?.isKept === isKept) found.at(-1).text += word;
        else found.push({ text: word, isKept });
      return found;
    };
    const fits = () => sum(runs().map((run) => (run.isKept ? run.text.length : 1))) <= room;
    for (const one of [...byWorth].slice(0, 2 * room)) {
      one.isKept = true;
      // A telling word that is too long on its own is cut by the column's edge instead.
      one.isKept = fits() || (one.isTelling && one.word.length > room / 2);
    }
    if (sum(words.map(({ word }) => word.length)) <= room) words.forEach((one) => (one.isKept = true));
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
