// Servers and clients from the official SDKs of A2A and MCP. They know nothing of Rookery but one header.
// `serve` prints the URLs of both servers. `a2a URL DID` and `mcp URL DID` call one, and fail unless it sees that caller.
// Each server holds back the end of a stream until its client has acted on the start, so a proxy that buffers would hang.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { AgentCard, Message, SendMessageRequest, Task, TaskState, TaskStatusUpdateEvent } from '@a2a-js/sdk'
import { ClientFactory, ClientFactoryOptions } from '@a2a-js/sdk/client'
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryTaskStore,
  type User,
} from '@a2a-js/sdk/server'
import { agentCardHandler, jsonRpcHandler, restHandler } from '@a2a-js/sdk/server/express'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import express, { type Express, type Request } from 'express'

const PROGRAM = { name: 'stock', version: '1.0.0' }
const steps = new EventEmitter()

async function listen(app: Express): Promise<string> {
  const server = app.listen(0, '127.0.0.1')
  await once(server, 'listening')
  return `http://127.0.0.1:${server.address().port}`
}

const executor: AgentExecutor = {
  async execute({ userMessage, taskId, contextId, context }, bus): Promise<void> {
    if (userMessage.parts[0].content?.value === 'work') {
      bus.publish(
        AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } })),
      )
      await once(steps, 'finish')
      const status = { state: 'TASK_STATE_COMPLETED' }
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })))
    } else {
      steps.emit('finish')
      const parts = [{ text: context.user?.userName }]
      bus.publish(
        AgentEvent.message(Message.fromJSON({ messageId: randomUUID(), role: 'ROLE_AGENT', parts })),
      )
    }
    bus.finished()
  },
  async cancelTask(): Promise<void> {},
}

async function serveA2a(): Promise<string> {
  const app = express()
  const origin = await listen(app)
  const card = AgentCard.fromJSON({
    ...PROGRAM,
    capabilities: { streaming: true, extendedAgentCard: true },
    supportedInterfaces: [
      { url: `${origin}/rpc`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
      { url: `${origin}/rest`, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
    ],
  })
  const extended = { ...card, description: 'extended' }
  const requestHandler = new DefaultRequestHandler(
    card,
    new InMemoryTaskStore(),
    executor,
    undefined,
    undefined,
    undefined,
    extended,
  )
  const userBuilder = async (request: Request): Promise<User> => ({
    isAuthenticated: true,
    userName: request.get('Rookery-Caller'),
  })
  app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }))
  app.use('/rpc', jsonRpcHandler({ requestHandler, userBuilder }))
  app.use('/rest', restHandler({ requestHandler, userBuilder }))
  return origin
}

async function callA2a(url: string, did: string): Promise<void> {
  const saying = (text: string): SendMessageRequest =>
    SendMessageRequest.fromJSON({
      message: { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] },
    })
  for (const binding of ['JSONRPC', 'HTTP+JSON']) {
    const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, {
      preferredTransports: [binding],
    })
    const client = await new ClientFactory(options).createFromUrl(url)
    assert.equal(client.transport.protocolName, binding)
    const { description, supportedInterfaces } = await client.getAgentCard()
    assert.deepEqual(
      [description, ...supportedInterfaces.map((each) => each.url)],
      ['extended', `${url}/rpc`, `${url}/rest`],
    )

    const states = []
    for await (const { payload } of client.sendMessageStream(saying('work'))) {
      states.push(payload.value.status.state)
      if (states.length > 1) continue
      const reply = (await client.sendMessage(saying('finish'))) as Message
      assert.equal(reply.parts[0].content?.value, did)
    }
    assert.deepEqual(states, [TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_COMPLETED])
  }
}

async function serveMcp(): Promise<string> {
  const server = new McpServer(PROGRAM)
  server.registerTool('work', {}, async ({ _meta, requestInfo, sendNotification }) => {
    const finishing = once(steps, 'finish')
    await sendNotification({
      method: 'notifications/progress',
      params: { progressToken: _meta.progressToken, progress: 1 },
    })
    await finishing
    return { content: [{ type: 'text', text: requestInfo.headers['rookery-caller'] }] }
  })
  server.registerTool('finish', {}, () => {
    steps.emit('finish')
    return { content: [] }
  })
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID })
  await server.connect(transport)
  const app = createMcpExpressApp()
  app.all('/mcp', (request, response) => transport.handleRequest(request, response, request.body))
  return `${await listen(app)}/mcp`
}

async function callMcp(url: string, did: string): Promise<void> {
  const client = new Client(PROGRAM)
  await client.connect(new StreamableHTTPClientTransport(new URL(url)))
  const { tools } = await client.listTools()
  assert.deepEqual(
    tools.map(({ name }) => name),
    ['work', 'finish'],
  )
  let finishing: Promise<unknown> | undefined
  const onprogress = (): void => {
    finishing = client.callTool({ name: 'finish' })
  }
  const { content } = await client.callTool({ name: 'work' }, undefined, { onprogress })
  assert.deepEqual(content, [{ type: 'text', text: did }])
  await finishing
  await client.close()
}

const [role, url, did] = process.argv.slice(2)
if (role === 'serve') console.log(JSON.stringify({ a2a: await serveA2a(), mcp: await serveMcp() }))
else await (role === 'a2a' ? callA2a : callMcp)(url, did)
