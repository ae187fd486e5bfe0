const BLOCKED = { label: "Blocked", tone: "red" };
const STATUSES = new Map([
  ["C", { label: "Completed", tone: "green" }],
  ["B", { label: "In process", tone: "amber" }],
  ["A", { label: "Open", tone: "blue" }],
]);
const OTHER = { label: "Other", tone: "blue" };

// Amounts are added up as whole thousandths, so that totals are exact.
function thousandths(amount) {
  const match = /^(-?\d+)(?:\.(\d+))?$/.exec(amount);
  return match && BigInt(match[1] + (match[2] ?? "").padEnd(3, "0").slice(0, 3));
}
const netOf = (orders) => orders.reduce((sum, { net }) => sum + (net ?? 0n), 0n);
const money = (net, digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits && 3 }).format(`${net}e-3`);
const day = (date) => utc(date, { dateStyle: "medium" });

const orderOf = (row) => ({
  id: row.SalesOrder,
  customer: row.SoldToParty ?? "Unknown",
  reference: row.PurchaseOrderByCustomer,
  created: dateOf(row.CreationDate),
  due: dateOf(row.RequestedDeliveryDate),
  currency: row.TransactionCurrency ?? "",
  net: thousandths(row.TotalNetAmount),
  status: row.DeliveryBlockReason && row.OverallSDProcessStatus !== "C" ? BLOCKED : STATUSES.get(row.OverallSDProcessStatus) ?? OTHER,
});

start(({ data }) => {
  const { total, truncated } = data.orders;
  const all = rowsOf(data.orders).map(orderOf), since = all.at(-1)?.created;
  const period = (truncated ? `The latest ${whole(all.length)} of ${whole(total)} orders` : counted(all.length, "order")) +
    (since ? `, created since ${day(since)}` : "");
  // Amounts of different currencies are never added, so one currency shows at a time.
  const currencies = [...groupBy(all, ({ currency }) => currency)].sort((a, b) => b[1].length - a[1].length);
  if (!currencies.length) return draw(heading("Sales orders", period), el("p", { class: "card empty" }, "There are no sales orders."));

  function show(currency, orders) {
    const amount = (some) => (orders.some(({ net }) => net !== null) ? `${money(netOf(some), 0)} ${currency}` : "–");
    const unfinished = orders.filter(({ status }) => status !== STATUSES.get("C") && status !== OTHER);
    const blocked = orders.filter(({ status }) => status === BLOCKED);
    const customers = [...groupBy(orders, ({ customer }) => customer)];
    const series = [...STATUSES.values(), BLOCKED, OTHER].filter((s) => orders.some(({ status }) => status === s));
    const { unit, columns } = overTime(orders, ({ created }) => created, [PERIODS.day, PERIODS.week, PERIODS.month],
      (some) => series.map((s) => Number(netOf(some.filter(({ status }) => status === s))) / 1000));
    const list = table("order", [
      { label: "Order", value: (o) => o.id, class: "strong" },
      { label: "Customer", value: (o) => o.customer },
      { label: "Reference", value: (o) => o.reference, class: "soft" },
      { label: "Created", value: (o) => o.created, text: (o) => day(o.created), sorted: "descending" },
      { label: "Delivery", value: (o) => o.due, text: (o) => day(o.due) },
      { label: "Status", value: (o) => o.status.label, tone: (o) => o.status.tone },
      { label: `Net ${currency}`, value: (o) => o.net, text: (o) => money(o.net, 2), class: "number strong" },
    ], orders, (o) => o.customer);
    draw(
      heading("Sales orders", period, currencies.length > 1 && el("div", { class: "switch", role: "group", "aria-label": "Currency" },
        currencies.map(([code, its]) => el("button", { "aria-pressed": code === currency, onclick: () => show(code, its) }, code)))),
      figures(
        { label: "Net value", value: amount(orders), note: counted(orders.length, "order") },
        { label: "Not yet completed", value: amount(unfinished), note: counted(unfinished.length, "order") },
        { label: "Blocked for delivery", value: amount(blocked), note: counted(blocked.length, "order"), tone: blocked.length ? "red" : null },
        { label: "Customers", value: whole(customers.length), note: `ordering in ${currency}` }),
      el("section", { class: "charts" },
        columnChart(`Net value by ${unit}, ${currency}`, series, columns),
        ranking("Largest customers", "blue", customers.map(([label, its]) => ({ label, value: Number(netOf(its)), text: amount(its) })), list)),
      list.node);
  }
  show(...currencies[0]);
});
