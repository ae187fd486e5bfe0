// Pages speak mcp-ui's messages. In a host that answers the MCP Apps handshake,
// this script translates them both ways. In any other host it does nothing more.
(() => {
  "use strict";
  const host = window.parent;
  if (host === window) return;

  const waiting = new Map();
  const renderData = {};
  let lastId = 0;

  const send = (message) => host.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const ask = (method, params) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      send({ id: lastId, method, params });
    });
  const tell = (type, payload, messageId) =>
    window.dispatchEvent(new MessageEvent("message", { data: { type, messageId, payload }, source: window }));
  const publish = (change, messageId) =>
    tell("ui-lifecycle-iframe-render-data", { renderData: { ...Object.assign(renderData, change) } }, messageId);
  const adopt = ({ theme, locale, displayMode, containerDimensions } = {}) => {
    const context = { theme, locale, displayMode, maxHeight: containerDimensions?.maxHeight };
    publish(Object.fromEntries(Object.entries(context).filter(([, value]) => value !== undefined)));
  };
  const say = (text) => ask("ui/message", { role: "user", content: [{ type: "text", text }] });

  const fromHost = new Map(Object.entries({
    "ui/notifications/tool-input": (params) => publish({ toolInput: params.arguments }),
    "ui/notifications/tool-input-partial": (params) => publish({ toolInput: params.arguments }),
    "ui/notifications/tool-result": (params) => publish({ toolOutput: params }),
    "ui/notifications/tool-cancelled": (params) => tell("ui-lifecycle-tool-cancelled", params),
    "ui/notifications/host-context-changed": adopt,
    "ui/resource-teardown": (params) => tell("ui-lifecycle-teardown", params),
    "ping": () => {},
  }));

  const fromPage = new Map(Object.entries({
    "ui-lifecycle-iframe-ready": () => publish(),
    "ui-request-render-data": (_, messageId) => publish({}, messageId),
    "ui-size-change": ({ width, height }) => send({ method: "ui/notifications/size-changed", params: { width, height } }),
    "notify": ({ message }) => send({ method: "notifications/message", params: { level: "info", data: message } }),
    "tool": ({ toolName, params }) => ask("tools/call", { name: toolName, arguments: params }),
    "link": ({ url }) => ask("ui/open-link", { url }),
    "prompt": ({ prompt }) => say(prompt),
    "intent": ({ intent, params }) => say(`${intent}: ${JSON.stringify(params)}`),
  }));

  function postMessage(message, ...rest) {
    const translate = fromPage.get(message?.type);
    if (!translate) return host.postMessage(message, ...rest);
    const { messageId, payload = {} } = message;
    if (messageId) tell("ui-message-received", { messageId }, messageId);
    const answer = (outcome) => tell("ui-message-response", { messageId, ...outcome }, messageId);
    translate(payload, messageId)?.then((response) => answer({ response }), (error) => answer({ error }));
  }

  window.addEventListener("message", ({ source, data }) => {
    if (source !== host || data?.jsonrpc !== "2.0") return;
    if (data.method === undefined) {
      const asker = waiting.get(data.id);
      waiting.delete(data.id);
      return data.error ? asker?.reject(data.error) : asker?.resolve(data.result);
    }
    const handle = fromHost.get(data.method);
    handle?.(data.params ?? {});
    if (data.id === undefined) return;
    send(handle ? { id: data.id, result: {} } : { id: data.id, error: { code: -32601, message: "Method not found" } });
  });

  // Waiting for the page lets its own listeners hear everything.
  window.addEventListener("DOMContentLoaded", () =>
    ask("ui/initialize", {
      appInfo: { name: "caddy-sap-mcp view", version: "1" },
      appCapabilities: {},
      protocolVersion: "2026-01-26",
    }).then(({ hostContext }) => {
      // The host's window is foreign and cannot be patched, but "parent" can be replaced.
      window.parent = { postMessage };
      send({ method: "ui/notifications/initialized", params: {} });
      adopt(hostContext);
      tell("ui-lifecycle-iframe-ready");
    }, () => {}));
})();
