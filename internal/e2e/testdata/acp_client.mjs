// Asks an agent for one thing with the protocol's own TypeScript library, which
// validates every message, and prints what it saw as JSON.
//
// Usage: node acp_client.mjs PACKAGES_FOLDER PROMPT PROGRAM [ARGUMENT...]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [packages, text, program, ...args] = process.argv.slice(2);
const acp = await import(pathToFileURL(createRequire(`${packages}/`).resolve("@agentclientprotocol/sdk")));
const { agent, client } = acp.methods;

const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const exited = once(child, "exit");
let updates = [];
const seen = await acp
  .client({ name: "test" })
  .onNotification(client.session.update, ({ params }) => void updates.push(params.update))
  .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (peer) => {
    await peer.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
    const place = { cwd: process.cwd(), mcpServers: [] };
    const { sessionId, configOptions } = await peer.request(agent.session.new, place);
    const answer = await peer.request(agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
    const live = updates;
    updates = [];
    await peer.request(agent.session.load, { sessionId, ...place });
    return { model: configOptions[0].currentValue, answer, live, replayed: updates };
  });
child.stdin.end();
console.log(JSON.stringify(seen));
[process.exitCode] = await exited;
