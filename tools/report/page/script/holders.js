// A holder in words and colour. It has the keys of chart_holders.hpp, of which a place that allocated
// has only `name` and `band`.

const HOW_HELD = {
  tensor: "held as a tensor",
  view: "held through a view of a larger tensor",
  graph: "held through an autograd graph",
  gradient: "held as a gradient",
  cycle: "held by a garbage cycle",
  exception: "held by an exception's traceback",
};

// What is left of the other bands, while the reader points at one in the legend.
const FADED = 0.2;
const bandColour = (band) => colour(`band-${band}`);

function inColourOf(band, element) {
  element.style.setProperty("--swatch", `var(--band-${band})`);
  return element;
}

function holderLabel(holder, ...more) {
  const name = make(holder.through ? "span.name" : "span", holder.name);
  return inColourOf(holder.band, make("div.holder", make("span.swatch"), name, ...more));
}

// One name may hold in several ways, and each is a holder, so any but the plain way is said.
function holderInBrief(holder) {
  const isPlain = !holder.through || holder.through === "tensor";
  return holderLabel(holder, !isPlain && make("span.quiet", ` ${holder.through}`));
}

function holderInFull(holder, blocks) {
  const count = blocks && counted(blocks, "block");
  if (!holder.through) return holderLabel(holder, count && make("span.quiet", ` · ${count}`));
  const tensor = [holder.shape?.length && `[${holder.shape.join(", ")}]`, holder.dtype].filter(Boolean).join(" ");
  const facts = [
    HOW_HELD[holder.through],
    count,
    tensor && (blocks === 1 ? tensor : `largest ${tensor}`),
    holder.module && `module ${holder.module}`,
  ];
  return holderLabel(
    holder,
    holder.function && make("span.quiet", ` in ${holder.function}()`),
    make("div.quiet", facts.filter(Boolean).join(" · ")),
    holder.kept_at && make("div.quiet", `kept at ${holder.kept_at}`),
    holder.source && make("code", holder.source),
  );
}

const withAmount = (label, bytes, tag = "div") => make(`${tag}.amount`, label, make("span", size(bytes)));

// `rows` are {holder, bytes, blocks}.
function fillHolderTable(table, rows) {
  const most = Math.max(1, ...rows.map((row) => row.bytes));
  table.replaceChildren(...rows.map(({ holder, bytes, blocks }) => {
    const bar = inColourOf(holder.band, barCell(bytes / most));
    return make("tr", make("td", holderInFull(holder, blocks)), make("td", size(bytes)), bar);
  }));
}
