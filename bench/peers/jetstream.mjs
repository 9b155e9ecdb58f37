// jetstream.mjs pub|sub ADDRESS: a file stream, every publish acknowledged, and a durable consumer with cumulative acks.
import { connect, createInbox } from "nats";
import { batchesOfLines, printLine, ready } from "./lines.mjs";

const [role, servers] = process.argv.slice(2);
const link = await connect({ servers });
const inbox = createInbox();

if (role === "pub") {
  await (await link.jetstreamManager()).streams.add({ name: "bench", subjects: ["bench"], storage: "file" });
  // Plain publishes with a reply subject: JetStream's exchange, without the client's promise and timer for each.
  const callback = (error, answer) => {
    if (error || !answer.data.length || answer.string().includes('"error"')) throw error ?? new Error(answer.string());
  };
  link.subscribe(inbox, { callback });
  ready(servers);
  for await (const batch of batchesOfLines()) for (const line of batch) link.publish("bench", line, { reply: inbox });
} else {
  let count = 0;
  const callback = (error, message) => {
    if (error) throw error;
    printLine(message.data);
    if (++count % 256 === 0) message.respond();
  };
  link.subscribe(inbox, { callback });
  const consumer = { durable_name: "reader", deliver_subject: inbox, ack_policy: "all", max_ack_pending: 65_536 };
  await (await link.jetstreamManager()).consumers.add("bench", consumer);
  ready();
}
