// Preloaded into every Node process of the tests. Some of them would otherwise
// listen on every interface.
const net = require('node:net');

const listen = net.Server.prototype.listen;
const isWildcard = (host) => !host || host === '::' || host === '0.0.0.0';

net.Server.prototype.listen = function (first, ...rest) {
  if (typeof first === 'number' || /^\d+$/.test(first)) {
    const host = typeof rest[0] === 'string' || (rest.length > 0 && rest[0] === undefined) ? rest.shift() : undefined;
    // By the time listen returns, callers expect an address, which a host name would delay.
    if (isWildcard(host)) {
      rest.filter((arg) => typeof arg === 'function').forEach((callback) => this.once('listening', callback));
      this._listen2('127.0.0.1', Number(first), 4, 511, undefined, 0);
      return this;
    }
    return listen.call(this, first, host, ...rest);
  }
  if (first?.port !== undefined && isWildcard(first.host)) {
    first = { ...first, host: '127.0.0.1' };
  }
  return listen.call(this, first, ...rest);
};
