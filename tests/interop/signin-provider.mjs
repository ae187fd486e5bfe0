// oidc-provider with its own login and consent pages. It has one confidential
// client, the gateway, and lets nobody register. Argument: the gateway's URL.
import { generateKeyPairSync } from 'node:crypto'
import { createServer } from 'node:http'
import Provider, { errors } from 'oidc-provider'

const [gateway] = process.argv.slice(2)
const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })

const server = createServer().listen(0, () => {
  const provider = new Provider(`http://127.0.0.1:${server.address().port}`, {
    jwks: { keys: [key] },
    clients: [
      {
        client_id: 'gateway',
        client_secret: process.env.CLIENT_SECRET,
        grant_types: ['authorization_code', 'refresh_token'],
        redirect_uris: [`${gateway}/oauth/callback`],
      },
    ],
    rotateRefreshToken: true,
    features: {
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo(_, resource) {
          if (resource !== `${gateway}/mcp`) throw new errors.InvalidTarget()
          return { audience: resource, scope: 'read write', accessTokenFormat: 'jwt' }
        },
      },
    },
  })
  server.on('request', provider.callback())
})
