// oidc-provider, issuing JWT access tokens to one machine client for whichever
// resource it names.
import { generateKeyPairSync } from 'node:crypto'
import { createServer } from 'node:http'
import Provider from 'oidc-provider'

const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })

const server = createServer().listen(0, () => {
  const provider = new Provider(`http://127.0.0.1:${server.address().port}`, {
    jwks: { keys: [key] },
    clients: [
      { client_id: 'assistant', client_secret: 'secret', grant_types: ['client_credentials'], redirect_uris: [], response_types: [] },
    ],
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, resource) => ({ audience: resource, scope: 'sap.access', accessTokenFormat: 'jwt' }),
      },
    },
  })
  server.on('request', provider.callback())
})
