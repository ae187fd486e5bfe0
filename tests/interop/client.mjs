// The official TypeScript MCP client, driven line by line: each line of input
// is {"method","params"} and gets one line of output, the client's result.
// Arguments: the URL and the protocol version. The token is in MCP_TOKEN.
import { createInterface } from 'node:readline'

const [url, version] = process.argv.slice(2)
const info = { name: 'interop', version: '1' }
const options = { requestInit: { headers: { Authorization: `Bearer ${process.env.MCP_TOKEN}` } } }

// Most assistants still embed the first SDK, so it speaks the older version.
async function connect() {
  if (version === '2025-11-25') {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js')
    const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js')
    const client = new Client(info)
    const transport = new StreamableHTTPClientTransport(new URL(url), options)
    await client.connect(transport)
    if (transport.protocolVersion !== version) throw new Error(`negotiated ${transport.protocolVersion}`)
    return client
  }
  const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client')
  const client = new Client(info, { versionNegotiation: { mode: { pin: version } } })
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options))
  return client
}

const client = await connect()
for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line)
  console.log(JSON.stringify(await client[method](params)))
}
await client.close()
