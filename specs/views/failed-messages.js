const moment = (date) => utc(date, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const lasted = (ms) => (ms < 1000 ? `${ms} ms` : ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`);

function messageOf(row) {
  const started = dateOf(row.LogStart), ended = dateOf(row.LogEnd);
  return {
    id: row.MessageGuid,
    flow: row["IntegrationArtifact.Name"] || row.IntegrationFlowName || "Unknown",
    applicationId: row.ApplicationMessageId,
    receiver: row.Receiver,
    ended,
    duration: started && ended && ended - started,
  };
}

start(({ params, data }) => {
  const top = heading("Failed messages", `Cloud Integration, today and the ${counted(params.days, "day")} before. Times are UTC.`);
  const messages = rowsOf(data.messages).map(messageOf).filter(({ ended }) => ended);
  if (!messages.length) return draw(top, el("p", { class: "card empty" }, "No message failed in this period."));

  const flows = [...groupBy(messages, ({ flow }) => flow)];
  const { unit, columns } = overTime(messages, ({ ended }) => ended, [PERIODS.hour, PERIODS.day, PERIODS.week], (some) => [some.length]);
  const worst = columns.reduce((a, b) => (b.values[0] > a.values[0] ? b : a));
  const list = table("message", [
    { label: "Failed at", value: (m) => m.ended, text: (m) => moment(m.ended), sorted: "descending" },
    { label: "Integration flow", value: (m) => m.flow, class: "strong" },
    { label: "Application ID", value: (m) => m.applicationId },
    { label: "Receiver", value: (m) => m.receiver },
    { label: "Duration", value: (m) => m.duration, text: (m) => lasted(m.duration), class: "number" },
    { label: "Message ID", value: (m) => m.id, class: "code" },
  ], messages, (m) => m.flow);
  draw(
    top,
    data.messages.truncated && el("p", { class: "notice" }, `${whole(data.messages.total)} messages failed. Everything here covers only the latest ${whole(messages.length)}.`),
    figures(
      { label: "Failed", value: whole(messages.length), note: messages.length === 1 ? "message" : "messages", tone: "red" },
      { label: "Affected", value: whole(flows.length), note: flows.length === 1 ? "integration flow" : "integration flows" },
      { label: `Worst ${unit}`, value: worst.label, note: counted(worst.values[0], "message") },
      { label: "Latest failure", value: moment(messages[0].ended), note: messages[0].flow }),
    el("section", { class: "charts" },
      columnChart(`Failures by ${unit}`, [{ label: "Failed", tone: "red" }], columns),
      ranking("Flows that fail most", "red", flows.map(([label, its]) => ({ label, value: its.length, text: whole(its.length) })), list)),
    list.node);
});
