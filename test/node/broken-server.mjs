// A server of the TypeScript SDK with the one fault that is named. Without a name, this lists them.
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';

const input = { type: 'object', properties: { a: { type: 'string' } } };
const output = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
const inTool = (change) => (m) => m.result?.tools && Object.assign(m.result.tools[0], change);
const inCall = (change) => (m) => m.result?.content && Object.assign(m.result, change);
const inGreeting = (change) => (m) => m.result?.serverInfo && Object.assign(m.result, change);

// Each edits a message on its way out, after the SDK's own checks.
const faults = {
  none: () => {},
  banner: (m) => m.result?.serverInfo && console.log('Server started'),
  revision: inGreeting({ protocolVersion: '1999-01-01' }),
  noVersion: inGreeting({ serverInfo: { name: 'broken' } }),
  trueCapability: inGreeting({ capabilities: { tools: true } }),
  nullInstructions: inGreeting({ instructions: null }),
  nullError: (m) => m.result?.tools && Object.assign(m, { error: null }),
  nullCursor: (m) => m.result?.tools && Object.assign(m.result, { nextCursor: null }),
  noInput: inTool({ inputSchema: undefined }),
  untypedInput: inTool({ inputSchema: {} }),
  arrayOutput: inTool({ outputSchema: { type: 'array' } }),
  stringRequired: inTool({ inputSchema: { ...input, required: 'a' } }),
  trueProperty: inTool({ inputSchema: { ...input, properties: { a: true } } }),
  nullDescription: inTool({ description: null }),
  stringHint: inTool({ annotations: { readOnlyHint: 'yes' } }),
  danglingRef: inTool({ outputSchema: { ...output, properties: { n: { $ref: '#/$defs/n' } } } }),
  unknownType: inTool({ outputSchema: { ...output, properties: { n: { type: 'int' } } } }),
  badPattern: inTool({ outputSchema: { ...output, properties: { s: { pattern: '(' } } } }),
  noStructure: inCall({ structuredContent: undefined }),
  wrongStructure: inCall({ structuredContent: { n: 'one' } }),
  arrayStructure: inCall({ structuredContent: [] }),
  unknownBlock: inCall({ content: [{ type: 'json', json: {} }] }),
  numberText: inCall({ content: [{ type: 'text', text: 1 }] }),
  rawImage: inCall({ content: [{ type: 'image', data: 'data:image/png;base64,AAAA', mimeType: 'image/png' }] }),
  stringIsError: inCall({ isError: 'false' }),
};

const fault = faults[process.argv[2]];
if (fault) {
  const server = new Server({ name: 'broken', version: '1' }, { capabilities: { tools: {} } });
  const results = {
    'tools/list': { tools: [{ name: 't', inputSchema: input, outputSchema: output }] },
    'tools/call': { content: [{ type: 'text', text: 'ok' }], structuredContent: { n: 1 } },
  };
  server.fallbackRequestHandler = async ({ method }) => results[method] ?? Promise.reject({ code: -32601, message: 'no such method' });
  const transport = new StdioServerTransport();
  const send = transport.send.bind(transport);
  transport.send = (message) => (fault(message), send(message));
  await server.connect(transport);
} else {
  console.log(Object.keys(faults).slice(1).join('\n'));
}
