// Lists and calls a stdio server's tool with the TypeScript SDK's client, and exits 1 if that objects to anything.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const client = new Client({ name: 'fussy', version: '1' });
client.onerror = () => process.exit(1);
await client.connect(new StdioClientTransport({ command: process.argv[2], args: process.argv.slice(3) }));
const { tools } = await client.listTools();
await client.callTool({ name: tools[0].name });
await client.close();
