// Preloaded with `node -r` into counterparts that would listen on every
// interface. Binds each TCP server to loopback and prints where it listens.
const net = require('node:net')

const listen = net.Server.prototype.listen
net.Server.prototype.listen = function (where, ...rest) {
  const port = Number(typeof where === 'object' ? where.port : where)
  this.once('listening', () => console.log(`listening on http://127.0.0.1:${this.address().port}`))
  return listen.call(this, { port, host: '127.0.0.1' }, rest.find((arg) => typeof arg === 'function'))
}
