// A host page for views, bundled for the browser. It shows a page in a frame
// that is sandboxed as hosts do it, and so has no origin in common with it.
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge'

// The probe lets the test look inside the frame.
const probe = `<script>addEventListener("message", async ({ data, ports }) => {
  if (data.probe) ports[0].postMessage(await (async () => eval(data.probe))().catch(String))
})</script>`

const frame = document.createElement('iframe')
frame.sandbox = 'allow-scripts'
frame.style = 'display:block;border:0;width:100%;height:100px'
document.body.style.margin = 0
document.body.append(frame)

const load = (html) => new Promise((resolve) => { frame.onload = resolve; frame.srcdoc = html + probe })
let sized
const resize = (height) => { frame.style.height = `${height}px`; if (height > 400) sized() }
const rendered = new Promise((resolve) => { sized = resolve })

// showEmbedded is a classic mcp-ui host: the page has its data already.
window.showEmbedded = async (html) => {
  addEventListener('message', ({ data }) => data.type === 'ui-size-change' && resize(data.payload.height))
  await load(html)
  await rendered
}

// showApp is an MCP Apps host: the template gets the result after the handshake.
window.showApp = async (html, result, theme) => {
  const bridge = new AppBridge(null, { name: 'test host', version: '1' }, { serverTools: {} }, { hostContext: { theme } })
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: result.structuredContent.params })
    await bridge.sendToolResult(result)
  }
  bridge.onsizechange = ({ height }) => resize(height)
  bridge.oncalltool = async ({ name, arguments: args }) => ({ content: [{ type: 'text', text: name + JSON.stringify(args) }] })
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow))
  await load(html)
  await rendered
}

window.inFrame = (code) => new Promise((resolve) => {
  const { port1, port2 } = new MessageChannel()
  port1.onmessage = ({ data }) => resolve(String(data))
  frame.contentWindow.postMessage({ probe: code }, '*', [port2])
})
