// Is run by each Node that a scenario with origins starts. Its clients mostly ignore the proxy variables.
const net = require("node:net");

const { hosts, port } = JSON.parse(process.env.AGENTCONTRACTS_ORIGINS ?? '{"hosts": []}');
const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...given) {
  const [options, ...rest] = Array.isArray(given[0]) ? given[0] : given; // `net.connect` passes a list
  if (!hosts.includes(options?.host?.toLowerCase())) return connect.apply(this, given);
  return connect.call(this, { ...options, host: "127.0.0.1", port, family: 4 }, ...rest.filter(Boolean));
};
