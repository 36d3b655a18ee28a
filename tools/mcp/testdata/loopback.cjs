// Preloaded into server-everything, which has no setting for its address, to keep it on loopback.
const { Server } = require("node:net");

const listen = Server.prototype.listen;

/** @type {(this: Server, port: string, ready: () => void) => Server} */
Server.prototype.listen = function (port, ready) {
  this.once("listening", () => console.log("bound"));
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
