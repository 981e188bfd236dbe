// A host of the TypeScript SDK: host.mjs legacy|modern URL, or a command in place of the URL.
// It uses what it finds of examples/tools.json and of modern-server.mjs, and prints the results.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const [era, command, ...args] = process.argv.slice(2);
const client = new Client(
  { name: 'host', version: '1.0.0' },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === 'modern' ? { pin: '2026-07-28' } : 'legacy' } },
);
client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { sure: true, name: 'Ada' } }));
await client.connect(
  command.startsWith('http') ? new StreamableHTTPClientTransport(new URL(command)) : new StdioClientTransport({ command, args, env: process.env }),
);
console.log(client.getNegotiatedProtocolVersion());

const calls = { greet: { name: 'Ada' }, words: { text: 'a b c' }, nap: { seconds: 0 }, confirm: {}, 'trigger-elicitation-request': {} };
const { tools } = await client.listTools();
for (const { name } of tools.filter((tool) => calls[tool.name])) {
  const { content } = await client.callTool({ name, arguments: calls[name] });
  console.log(content.map((block) => block.text.trim()).join('\n'));
}
if (tools.some((tool) => tool.name === 'greet')) {
  console.log((await client.readResource({ uri: 'example://manifest' })).contents[0].mimeType);
  console.log((await client.getPrompt({ name: 'explain', arguments: { topic: 'make' } })).messages[0].content.text);
}
await client.close();
