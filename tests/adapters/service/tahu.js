// An edge node and a host, on Eclipse Tahu's client. Orders come on stdin and news goes to stdout, as JSON lines.
const sparkplug = require("sparkplug-client");
const say = (news) => console.log(JSON.stringify(news));
const client = sparkplug.newClient({
  serverUrl: process.argv[2], username: "", password: "", groupId: "site", edgeNode: "edge", clientId: "tahu",
});
let devices = {};
const birth = () => {
  client.publishNodeBirth({ timestamp: Date.now(), metrics: [] });
  for (const [name, metrics] of Object.entries(devices)) {
    client.publishDeviceBirth(name, { timestamp: Date.now(), metrics });
  }
};
const plain = (value) => (value && value.toNumber ? value.toNumber() : value);

client.on("connect", () => client.subscribeTopic("spBv1.0/site/+/rig/#", { qos: 0 }, () => say({ ready: true })));
client.on("ncmd", ({ metrics }) => {
  if (metrics.some(({ name, value }) => name === "Node Control/Rebirth" && value === true)) {
    birth();
    say({ reborn: true });
  }
});
client.on("message", (topic, { seq, metrics }) => {
  const entries = metrics.map(({ name, value, properties }) => [name, [plain(value), properties?.Quality?.value]]);
  say({ topic, seq: plain(seq), metrics: Object.fromEntries(entries) });
});
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const order = JSON.parse(line);
  if (order.devices) devices = order.devices;
  if (order.skip) client.incrementSeqNum();
  if (order.data) client.publishDeviceData("boiler", { timestamp: Date.now(), metrics: order.data }, order.options);
  if (order.ask) {
    const metrics = [{ name: "Node Control/Rebirth", type: "Boolean", value: true }];
    client.client.publish(order.ask, Buffer.from(client.encodePayload({ timestamp: Date.now(), metrics })));
  }
});
