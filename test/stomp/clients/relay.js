// Relays a queue with stompit. Arguments: FROM TO HOST:PORT HOST:PORT
const stompit = require("stompit");

const [source, target, ...addresses] = process.argv.slice(2);
const servers = new stompit.ConnectFailover(`failover:(${addresses.join(",")})?randomize=true`);
const channel = new stompit.Channel(servers, { alwaysConnected: true });

function check(error) {
  if (error) throw error;
}

channel.subscribe({ destination: source, ack: "client-individual" }, (error, message) => {
  check(error);
  message.readString("utf8", (error, body) => {
    check(error);
    channel.ack(message);
    channel.send({ destination: target }, body, check);
  });
});
