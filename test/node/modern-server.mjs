// A server of the TypeScript SDK that speaks only 2026-07-28: on stdio, or with a port on HTTP.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const say = (text) => ({ content: [{ type: 'text', text }] });

function newServer() {
  const server = new McpServer({ name: 'modern-only', version: '2.0.0' });
  const shipping = z.object({ zip: z.string(), count: z.number(), region: z.string().meta({ 'x-mcp-header': 'Region' }) });
  server.registerTool('ship', { inputSchema: shipping }, (order) => say(JSON.stringify(order)));
  server.registerTool('confirm', {}, (context) => {
    const answer = acceptedContent(context.mcpReq.inputResponses, 'sure');
    const requestedSchema = { type: 'object', properties: { sure: { type: 'boolean' } }, required: ['sure'] };
    return answer ? say(`sure: ${answer.sure}`) : inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: 'Sure?', requestedSchema }) } });
  });
  server.registerResource('motto', 'modern://motto', {}, (uri) => ({ contents: [{ uri: uri.href, text: 'no state' }] }));
  return server;
}

if (process.argv[2]) {
  createServer(toNodeHandler(createMcpHandler(newServer, { legacy: 'reject' }))).listen(Number(process.argv[2]), '127.0.0.1');
} else {
  serveStdio(newServer, { legacy: 'reject' });
}
