// The parts that the built-in views are made of. Data only ever becomes text
// nodes and attribute values, never markup.

function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const whole = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const utc = (date, options) => date.toLocaleString("en", { timeZone: "UTC", hourCycle: "h23", ...options });
const badge = (text, tone) => el("span", { class: `badge ${tone}` }, text);

// dateOf reads V2's /Date(ms)/ and ISO 8601. It returns null for anything else.
function dateOf(value) {
  const ticks = /^\/Date\((-?\d+)/.exec(value);
  const date = new Date(ticks ? Number(ticks[1]) : value ?? NaN);
  return isNaN(date) ? null : date;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const heading = (title, subtitle, control) =>
  el("header", { class: "row" }, el("div", null, el("h1", null, title), el("p", { class: "soft" }, subtitle)), control);

const figures = (...list) =>
  el("section", { class: "figures" }, list.map(({ label, value, note, tone }) =>
    el("div", { class: `card ${tone ?? ""}` }, el("p", { class: "soft" }, label), el("strong", null, value), el("p", { class: "soft" }, note))));

// columnChart stacks, for each column {label, values}, one value for each series {label, tone}.
function columnChart(title, series, columns) {
  const highest = Math.max(1, ...columns.map(({ values }) => values.reduce((sum, v) => sum + Math.max(v, 0), 0)));
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(1, highest / 5)));
  const step = magnitude * [1, 2, 5, 10].find((factor) => magnitude * factor * 5 >= highest);
  const steps = Math.ceil(highest / step);
  const percent = (value) => `${(100 * value) / (steps * step)}%`;
  const labelEvery = Math.ceil(columns.length / 8);
  const describe = ({ label, values }) => `${label}: ${series.map((s, i) => `${s.label} ${whole(Math.round(values[i]))}`).join(", ")}`;
  return el("div", { class: "card" },
    el("div", { class: "row" }, el("h2", null, title),
      series.length > 1 && el("div", { class: "legend" }, series.map(({ label, tone }) => el("span", { class: tone }, label)))),
    el("div", { class: "plot", role: "img", "aria-label": columns.map(describe).join("; ") },
      Array.from({ length: steps + 1 }, (_, i) => el("div", { class: "rule", style: `bottom:${percent(i * step)}` }, el("span", null, compact(i * step)))),
      el("div", { class: "columns" }, columns.map((column, at) =>
        el("div", { class: "column", title: describe(column) },
          column.values.map((value, i) => value > 0 && el("i", { class: series[i].tone, style: `height:${percent(value)}` })),
          (columns.length - 1 - at) % labelEvery === 0 && el("span", null, column.label))))));
}

const HOUR = 3_600_000, DAY = 24 * HOUR, WEEK = 7 * DAY;
const MONDAY = 4 * DAY; // the first one of 1970
const DAY_LABEL = { month: "short", day: "numeric" };
const evenly = (name, width, label) => ({ name, label, slot: (date) => Math.floor((date - MONDAY) / width), start: (slot) => slot * width + MONDAY });
const PERIODS = {
  hour: evenly("hour", HOUR, { hour: "2-digit", minute: "2-digit" }),
  day: evenly("day", DAY, DAY_LABEL),
  week: evenly("week", WEEK, DAY_LABEL),
  month: {
    name: "month", label: { month: "short", year: "numeric" },
    slot: (date) => (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth(), start: (slot) => Date.UTC(1970, slot),
  },
};

// overTime sorts items into the finest of periods that needs at most 31 columns,
// or else the last. valuesOf gives a column's values from its items.
function overTime(items, timeOf, periods, valuesOf) {
  const dated = items.filter(timeOf);
  const range = (period) => {
    const slots = dated.map((item) => period.slot(timeOf(item))), first = Math.min(...slots);
    return { first, length: Math.max(...slots) - first + 1 };
  };
  const period = periods.find((candidate) => range(candidate).length <= 31) ?? periods.at(-1);
  const { first, length } = range(period), slots = groupBy(dated, (item) => period.slot(timeOf(item)));
  const column = (slot) => ({ label: utc(new Date(period.start(slot)), period.label), values: valuesOf(slots.get(slot) ?? []) });
  return { unit: period.name, columns: Array.from({ length }, (_, i) => column(first + i)) };
}

// ranking shows the five largest entries {label, value, text}. A click narrows the list to one.
function ranking(title, tone, entries, list) {
  const top = [...entries].sort((a, b) => b.value - a.value).slice(0, 5);
  const buttons = top.map(({ label, value, text }) =>
    el("button", {
      title: label, "aria-pressed": false,
      onclick({ currentTarget }) {
        const on = currentTarget.ariaPressed !== "true";
        for (const button of buttons) button.ariaPressed = on && button === currentTarget;
        list.narrow(on ? label : null);
      },
    }, el("span", null, label), el("b", null, text), el("i", { style: `--share:${(100 * value) / (top[0].value || 1)}%` })));
  return el("div", { class: `card ${tone}` }, el("h2", null, title), el("div", { class: "ranking" }, buttons));
}

// table lists rows under columns {label, value, text?, tone?, class?}. It sorts
// by value, and shows and searches text. groupOf gives a row's label in the ranking.
function table(noun, columns, rows, groupOf) {
  const textOf = (column, row) => (column.value(row) == null ? "" : String((column.text ?? column.value)(row)));
  const lines = rows.map((row) => {
    const texts = columns.map((column) => textOf(column, row));
    const cells = columns.map(({ tone, class: style }, i) =>
      el("td", { class: style, title: texts[i] }, !texts[i] ? "–" : tone ? badge(texts[i], tone(row)) : texts[i]));
    return { row, words: texts.join("\n").toLowerCase(), node: el("tr", null, cells) };
  });
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (a == null || b == null ? (a != null) - (b != null) : typeof a === "string" ? collator.compare(a, b) : (a > b) - (a < b));
  const count = el("h2"), body = el("tbody");
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => show() });
  let group = null;

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const shown = lines.filter(({ row, words }) => words.includes(wanted) && (group === null || groupOf(row) === group));
    count.textContent = (shown.length < lines.length ? `${whole(shown.length)} of ` : "") + counted(lines.length, noun);
    body.replaceChildren(...shown.map(({ node }) => node));
  }
  function sort(column, header) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    lines.sort((a, b) => direction * compare(column.value(a.row), column.value(b.row)));
    show();
  }
  const headers = columns.map((column, i) =>
    el("th", { scope: "col", class: column.class?.includes("number") ? "number" : null, "aria-sort": column.sorted },
      el("button", { onclick: () => sort(column, headers[i]) }, column.label)));
  show();
  return {
    node: el("section", { class: "card list" }, el("div", { class: "row" }, count, search),
      el("div", { class: "scroll" }, el("table", null, el("thead", null, el("tr", null, headers)), body))),
    narrow(label) { group = label; show(); },
  };
}

const main = document.querySelector("main");
const draw = (...nodes) => main.replaceChildren(...nodes.filter(Boolean));

// rowsOf turns a source that came as a table into objects.
const rowsOf = ({ columns, items }) => items.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));

// start renders the payload that is in the page, or else the one that the host delivers.
function start(render) {
  let rendered = DATA !== null;
  if (rendered) render(DATA);
  window.addEventListener("message", ({ source, data }) => {
    if (source !== window && source !== window.parent) return;
    if (data?.type === "ui-lifecycle-tool-cancelled" && !rendered) draw(el("p", { class: "empty" }, "The call was cancelled."));
    if (data?.type !== "ui-lifecycle-iframe-render-data") return;
    const { theme, toolOutput } = data.payload.renderData ?? {};
    if (theme) document.documentElement.dataset.theme = theme;
    if (toolOutput && !rendered) {
      rendered = true;
      const payload = toolOutput.structuredContent ?? toolOutput;
      if (payload.data) render(payload);
      else draw(el("p", { class: "empty" }, payload.error?.message ?? "The data could not be read."));
    }
    reportSize();
  });
  const reportSize = () => window.parent.postMessage({ type: "ui-size-change", payload: { height: main.offsetHeight } }, "*");
  new ResizeObserver(reportSize).observe(main);
  window.parent.postMessage({ type: "ui-lifecycle-iframe-ready" }, "*");
}
