// The official TypeScript client, knowing only the MCP URL. It signs in, calls a
// tool, loses its access token, and calls each further tool.
// Arguments: the package, the URL and the tools' names.
// Output: a line "open URL" for each page to be opened in a browser, and a line
// "result JSON" for each call.
import { once } from 'node:events'
import { createServer } from 'node:http'

const [sdk, url, first, ...further] = process.argv.slice(2)
const { Client, StreamableHTTPClientTransport, UnauthorizedError } =
  sdk === 'sdk'
    ? {
        ...(await import('@modelcontextprotocol/sdk/client/index.js')),
        ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')),
        ...(await import('@modelcontextprotocol/sdk/client/auth.js')),
      }
    : await import('@modelcontextprotocol/client')

const callback = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1')
  response.setHeader('Content-Type', 'text/html').end('<p id="returned">Back at the client.')
  if (pathname === '/callback') callback.emit('returned', searchParams)
}).listen(0, '127.0.0.1')
await once(callback, 'listening')

const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`
const state = 'a+b c'
const kept = {}
const authProvider = {
  redirectUrl,
  clientMetadataUrl: process.env.CLIENT_METADATA_URL,
  clientMetadata: {
    client_name: process.env.CLIENT_NAME,
    redirect_uris: [redirectUrl],
    grant_types: ['authorization_code', 'refresh_token'],
    token_endpoint_auth_method: sdk === 'sdk' ? 'none' : 'client_secret_basic',
  },
  state: () => state,
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  invalidateCredentials: (what) => void delete kept[what],
  redirectToAuthorization(page) {
    kept.returned = once(callback, 'returned')
    console.log(`open ${page}`)
  },
}

// call signs in first if the gateway asks for that.
async function call(name, maySignIn = true) {
  const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider })
  const client = new Client({ name: 'interop', version: '1' })
  try {
    await client.connect(transport)
    console.log(`result ${JSON.stringify(await client.callTool({ name, arguments: {} }))}`)
  } catch (error) {
    if (!(error instanceof UnauthorizedError && maySignIn)) throw error
    const [answer] = await kept.returned
    if (answer.get('state') !== state || answer.has('error')) throw new Error(`came back with ${answer}`)
    await transport.finishAuth(sdk === 'sdk' ? answer.get('code') : answer)
    await call(name, false)
  } finally {
    await client.close()
  }
}

await call(first)
kept.tokens.access_token = 'spent'
for (const name of further) await call(name)
callback.close().closeAllConnections()
