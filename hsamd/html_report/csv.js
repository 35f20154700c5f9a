// The listed kernels as `hsamd kernels --format csv` writes them.

function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet would run such a cell as a formula.
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[,";]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCsv(kernels, columns) {
  const lines = kernels.map(({ source, name, figures, size }) => {
    const own = {
      source: source.path,
      target: source.target,
      name: name.mangled,
      demangled: name.demangled,
      code_size: size,
    };
    return `${columns.map((key) => csvCell(key in own ? own[key] : figures[key])).join(",")}\n`;
  });
  const href = URL.createObjectURL(new Blob([`${columns.join(",")}\n`, lines.join("")], { type: "text/csv" }));
  element("a", { href, download: "kernels.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
