import { z } from 'zod'
import { agent, cursor, pageLimit } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { checkJson, type Json } from '../../protocol/json.js'
import type { DirectMessages } from './direct-messages.js'
import { createVault, postToVault, readVault } from './vaults.js'

const { operation } = operationsOn<DirectMessages>()
const payload = z.custom<Json>((value) => !checkJson(value), 'expected JSON within the limits of an envelope')
const key = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{64}$/, 'expected 64 hex digits')
const paging = { after: cursor.optional(), limit: pageLimit.default(50) }

export const dmsOperations = {
  'dms.send': operation({ agent, payload, key: key.optional() }, ({ agent, payload, key }, dms) =>
    dms.send(agent, payload, key),
  ),
  'dms.read': operation({ agent, ...paging }, ({ agent, ...paging }, dms) => dms.read(agent, paging)),
  'dms.list': operation({}, (_, dms) => dms.list()),

  'vaults.create': operation({}, (_, _dms, { core }) => createVault(core.channels)),
  'vaults.post': operation({ key, payload }, ({ key, payload }, _dms, { core }) =>
    postToVault(core.channels, key, payload),
  ),
  'vaults.read': operation({ key, ...paging }, ({ key, ...paging }, _dms, { core }) =>
    readVault(core.channels, key, paging),
  ),
}
