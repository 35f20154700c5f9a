// The view, which lives in the address after "#". The page is drawn from it alone, so any view can be sent or reloaded.

const VIEW_KEYS = [
  "search",
  "similar",
  "library",
  "source",
  "target",
  "template",
  "spilling",
  "sort",
  "kernel",
  "in",
  "targets",
];
const WRITE_INTERVAL = 100; // Browsers refuse an address that changes much more often.

const viewOf = (parameters) => Object.fromEntries(VIEW_KEYS.map((key) => [key, parameters.get(key) ?? ""]));
const hashOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

class Address {
  waiting = null;
  lastWritten = -Infinity;

  constructor(onChange) {
    this.onChange = onChange;
    window.onhashchange = () => this.read();
  }

  read() {
    clearTimeout(this.waiting);
    this.view = viewOf(new URLSearchParams(location.hash.slice(1)));
    return this.onChange(this.view);
  }

  /** A step that Back undoes. */
  go(changes) {
    this.write();
    this.view = { ...this.view, ...changes };
    history.pushState(null, "", hashOf(this.view));
    this.onChange(this.view);
  }

  /** For typing and for moving the selection, which would flood the history. */
  amend(changes) {
    this.view = { ...this.view, ...changes };
    clearTimeout(this.waiting);
    const delay = this.lastWritten + WRITE_INTERVAL - performance.now();
    if (delay > 0) this.waiting = setTimeout(() => this.write(), delay);
    else this.write();
    this.onChange(this.view);
  }

  write() {
    clearTimeout(this.waiting);
    this.lastWritten = performance.now();
    history.replaceState(null, "", hashOf(this.view));
  }
}
