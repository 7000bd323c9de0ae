// Ways to break a node on purpose, which show that the checks can fail. Each returns a function that undoes it.
import { MailInbox } from '../../dist/features/mail/inbox.js'
import { TaskRules } from '../../dist/protocol/tasks/rules.js'
import { ChannelLog } from '../../dist/store/channel-log.js'
import { CommitWatermark } from '../../dist/store/commit-watermark.js'
import { Batch } from '../../dist/store/database.js'

type Undo = () => void

function replace<Target, Name extends keyof Target>(target: Target, name: Name, method: Target[Name]): Undo {
  const original = target[name]
  if (!original) throw new Error(`There is no method ${String(name)} to sabotage.`)
  target[name] = method
  return (): void => {
    target[name] = original
  }
}

export const SABOTAGE = {
  /** The store never flushes, and has no watermark that would notice. Only a power cut shows it. */
  'no-flush'(): Undo {
    const { write } = Batch.prototype
    const restoreWatermark = replace(CommitWatermark.prototype, 'publish', () => {})
    const restoreWrite = replace(Batch.prototype, 'write', function (this: Batch) {
      return write.call(this, { sync: false })
    })
    return (): void => {
      restoreWatermark()
      restoreWrite()
    }
  },

  /** A post is acknowledged as soon as it is queued for the disk. */
  'early-ack'(): Undo {
    const { append } = ChannelLog.prototype
    const queued = new WeakMap<object, number>()
    return replace(ChannelLog.prototype, 'append', async function (this: ChannelLog, entries) {
      // In a group's channel, this would end the run before its first fault.
      if (this.name !== 'general') return append.call(this, entries)
      const last = queued.get(this) ?? this.count
      void append.call(this, entries)
      queued.set(this, last + entries.length)
      return last + 1
    })
  },

  /** One entry in sixteen is dropped on its way to the disk. */
  'drop-entries'(): Undo {
    const { append } = ChannelLog.prototype
    return replace(ChannelLog.prototype, 'append', function (this: ChannelLog, entries) {
      const kept = entries.filter(
        ({ envelope, identity }) => envelope.type !== 'intel' || identity[0] !== '0',
      )
      return append.call(this, kept)
    })
  },

  /** The inbox does not recognise a mail that it has. */
  'repeat-mail'(): Undo {
    return replace(MailInbox.prototype, 'has', () => false)
  },

  /** A task that is claimed can be claimed again. */
  'double-grant'(): Undo {
    const { objectionTo } = TaskRules.prototype
    return replace(TaskRules.prototype, 'objectionTo', function (this: TaskRules, ...request) {
      const objection = objectionTo.apply(this, request)
      return objection === 'already_claimed' && request[0] === 'claim' ? undefined : objection
    })
  },
}

export type Sabotage = keyof typeof SABOTAGE
