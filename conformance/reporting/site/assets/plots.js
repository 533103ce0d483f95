// Plots of a cell's measurements. Marks are placed in percent, so text keeps its size on a phone.

const TENSORS_SHOWN = 8;
const PLOTTED = ["tensors", "curve", "reference_curve", "ranges", "steps_measured", "headroom", "gradient_headroom", "underflow", "gradient_underflow"];
const LAYERS_SHOWN = 6;
const SAID_IN_WORDS = ["compared", "searched", "gradient_compared", "note"];
const RELATIVE = ["error", "budget", "output_error", "gradient_error"];
const MEASUREMENT_NAMES = {
  error: "Worst error",
  budget: "Its budget",
  tensor: "Worst tensor",
  untrained: "Before training",
  reference: "Trained in float32",
  value: "Trained in this policy",
  matmul_share_16bit: "16-bit matrix products",
  memory_bytes: "Memory of a step",
  memory_ratio: "Against float32",
};

const objects = (value) => (Array.isArray(value) ? value.filter((item) => item && typeof item === "object") : []);
const extent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

/** Whole decades. Zero has no logarithm, so it gets a decade of its own at the left. */
function logScale(values) {
  const positive = values.filter((value) => isNumber(value) && value > 0);
  const [least, most] = extent(positive.length ? positive : [1]);
  const first = Math.floor(Math.log10(least));
  const last = Math.max(Math.ceil(Math.log10(most)), first + 1);
  const start = values.includes(0) ? first - 1 : first;
  const place = (value) => {
    if (!isNumber(value)) return 100;
    return value > 0 ? (100 * (Math.log10(value) - start)) / (last - start) : 0;
  };
  const ticks = [];
  for (let power = last; power >= start; power -= Math.ceil((last - start) / 5)) {
    ticks.push(power < first ? 0 : Number(`1e${power}`));
  }
  return { place, ticks };
}

function axis({ place, ticks }, title, write = figure) {
  const marks = ticks.map((tick) => h("span", { style: `left:${place(tick)}%` }, write(tick)));
  return [h("div.axis", marks), h("div.title", title)];
}

function span(kind, { place }, [low, high]) {
  return h(`i.${kind}`, { style: `left:${place(low)}%;width:${place(high) - place(low)}%` });
}

function plot(kind, caption, keys, ...content) {
  const legend = Object.entries(keys).map(([mark, name]) => h("span", h(`i.${mark}`), name));
  return h(`figure.${kind}`, h("figcaption", h("b", caption), h("span.key", legend)), content);
}

function errorPlot(measurements) {
  const { tensor: name = "worst tensor", error, budget } = measurements;
  let tensors = objects(measurements.tensors);
  if (!tensors.length && error !== undefined && budget !== undefined) tensors = [{ name, error, budget }];
  if (!tensors.length) return null;
  const excess = (tensor) => {
    if (!isNumber(tensor.error)) return Infinity;
    return isNumber(tensor.budget) && tensor.error > 0 ? tensor.error / tensor.budget : 0;
  };
  tensors.sort((a, b) => excess(b) - excess(a) || 0);
  const scale = logScale(tensors.flatMap((tensor) => [tensor.error, tensor.budget]));
  const row = (tensor) => {
    const over = excess(tensor) > 1;
    const numbers = `${relative(tensor.error)}, ${over ? "over" : "within"} ${relative(tensor.budget)}`;
    const mark = h(over ? "i.mark.over" : "i.mark.within", { style: `left:${scale.place(tensor.error)}%` });
    return h(
      "div.row",
      h("div.labels", h("code", String(tensor.name)), h(over ? "b" : "span", numbers)),
      h("div.track", span("budget", scale, [0, tensor.budget]), mark),
    );
  };
  const rows = h("div");
  const more = paged(rows, tensors, row, TENSORS_SHOWN);
  const keys = { budget: "budget", within: "error", over: "error over budget" };
  return plot("errors", "Error against budget", keys, rows, axis(scale, "Difference from float32, on a log scale", relative), more);
}

function curvePlot(measurements, policy) {
  const curves = Object.entries({ reference: measurements.reference_curve, mixed: measurements.curve }).filter(
    ([, losses]) => Array.isArray(losses) && losses.length,
  );
  if (!curves.length) return null;
  const losses = curves.flatMap(([, values]) => values);
  const finite = losses.filter(isNumber);
  const [low, high] = extent(finite.length ? finite : [0]);
  const steps = Math.max(...curves.map(([, values]) => values.length));
  const x = (step) => (100 * step) / Math.max(steps - 1, 1);
  const y = (loss) => (high > low ? 97 - (94 * (loss - low)) / (high - low) : 50);
  // A loss that is not finite leaves a gap. "h0" makes a lone point visible.
  const trace = (values) =>
    values
      .map((loss, step) => isNumber(loss) && `${isNumber(values[step - 1]) ? "L" : "M"}${x(step)} ${y(loss)}h0`)
      .filter(Boolean)
      .join("");
  const names = { reference: "float32", mixed: policy };
  const summary = curves.map(([kind, values]) => `${names[kind]} ends at ${figure(values.at(-1))}`).join("; ");
  const drawing = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": summary },
    curves.map(([kind, values]) => h(`path.${kind}`, { d: trace(values) })),
  );
  const gaps = losses.length - finite.length;
  return plot(
    "curves",
    "Training loss",
    Object.fromEntries(curves.map(([kind]) => [kind, names[kind]])),
    h(
      "div.chart",
      h("div.side", finite.length > 0 && [h("span", figure(high)), h("span", figure(low))]),
      drawing,
      h("div.labels", h("span", "step 1"), h("span", `step ${steps}`)),
    ),
    gaps > 0 && h("p.muted", `The loss is not finite at ${plural(gaps, "step")}.`),
  );
}

/** One small chart for each layer, the tightest first, all on the same axes. */
function headroomPlot(caption, steps, rooms, flushed) {
  const layers = Object.entries(rooms ?? {})
    .map(([name, values]) => [name, (Array.isArray(values) ? values : []).map((value, n) => [steps[n], value])])
    .map(([name, points]) => ({ name, points: points.filter((point) => point.every(isNumber)) }))
    .filter(({ points }) => points.length)
    .map((layer) => ({ ...layer, range: extent(layer.points.map(([, value]) => value)) }))
    .sort((a, b) => a.range[0] - b.range[0]);
  if (!layers.length) return null;
  const [first, last] = extent(steps.filter(isNumber));
  const most = Math.max(1, extent(layers.map(({ range }) => range[1]))[1]);
  const place = ([step, value]) => `${(100 * (step - first)) / (last - first || 1)} ${100 - (100 * value) / most}h0`;
  const row = ({ name, points, range }) => {
    const shares = Array.isArray(flushed?.[name]) ? flushed[name].filter(isNumber) : [];
    const words = `least ${figure(range[0])}${shares.length ? `; up to ${percent(extent(shares)[1])} underflow` : ""}`;
    const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${name}: ${words}` };
    return h(
      "div.row",
      h("div.labels", h("code", name), h("span", words)),
      h(
        "div.chart",
        h("div.side", h("span", figure(most)), h("span", "0")),
        h("svg", frame, h("path.mixed", { d: `M${points.map(place).join("L")}` })),
      ),
    );
  };
  const rows = h("div");
  const more = paged(rows, layers, row, LAYERS_SHOWN);
  const ends = h("div.labels", h("span", `step ${first}`), h("span", `step ${last}`));
  return plot("headroom", caption, { mixed: "doublings before an overflow" }, rows, ends, more);
}

function headroomPlots({ steps_measured: steps, headroom, gradient_headroom, underflow, gradient_underflow }) {
  if (!Array.isArray(steps)) return [];
  return [
    headroomPlot("Headroom of the activations", steps, headroom, underflow),
    headroomPlot("Headroom of the scaled gradients", steps, gradient_headroom, gradient_underflow),
  ];
}

function rangePlot(measurements) {
  const ranges = objects(measurements.ranges);
  if (!ranges.length) return null;
  const isRange = (range) => Array.isArray(range) && range.length === 2;
  const describe = ([low, high]) => (low === high ? figure(low) : `${figure(low)} to ${figure(high)}`);
  const rows = ranges.map((range) => {
    const kinds = ["tested", "safe", "declared"].filter((kind) => isRange(range[kind]));
    const scale = logScale(kinds.flatMap((kind) => range[kind]));
    const words = kinds.map((kind) => `${kind} ${describe(range[kind])}`).join(", ");
    return h(
      "div.row",
      h(
        "div.labels",
        h("code", String(range.axis)),
        h("span", isRange(range.safe) ? `safe: ${describe(range.safe)}` : "no safe range"),
      ),
      h("div.track", { role: "img", "aria-label": words, title: words }, kinds.map((kind) => span(kind, scale, range[kind]))),
      axis(scale, `${range.axis}, on a log scale`),
    );
  });
  return plot("ranges", "Safe inputs", { safe: "safe", tested: "tested, not safe", declared: "declared" }, rows);
}

function plots({ measurements = {}, policy }) {
  return shown([errorPlot(measurements), curvePlot(measurements, policy), rangePlot(measurements), ...headroomPlots(measurements)]);
}

function numbers({ measurements = {} }) {
  const rows = Object.entries(measurements)
    .filter(([key]) => !PLOTTED.includes(key) && !SAID_IN_WORDS.includes(key))
    .map(([key, value]) => {
      const words = key.replaceAll("_", " ");
      const name = Object.hasOwn(MEASUREMENT_NAMES, key)
        ? MEASUREMENT_NAMES[key]
        : words.charAt(0).toUpperCase() + words.slice(1);
      if (key === "gradient_error" && measurements.gradient_compared === false) return [name, "Not compared"];
      if (RELATIVE.includes(key)) return [name, relative(value)];
      if (key === "matmul_share_16bit") return [name, isNumber(value) && percent(value)];
      if (key === "memory_bytes") return [name, isNumber(value) && `${figure(value / 2 ** 20)} MiB`];
      if (key === "memory_ratio") return [name, isNumber(value) && `${relative(value)} of the memory`];
      if (key === "seed" || key === "batch_size") return [name, value !== null && String(value)];
      if (Array.isArray(value) && value.every((item) => typeof item === "string")) return [name, value.join(", ")];
      return [name, value && typeof value === "object" ? JSON.stringify(value) : figure(value)];
    });
  return facts(rows);
}
