import { Server } from "node:net";

// Preloaded into a server that would listen on every address. It says when it listens.
const { listen } = Server.prototype;
Server.prototype.listen = function (port, ready) {
  this.once("listening", () => console.log(`listening on ${this.address().port}`));
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
