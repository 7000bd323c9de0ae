// Ways to break a node on purpose, which show that the checks can fail.
import { MailInbox } from '../../dist/features/mail/inbox.js'
import { TaskRules } from '../../dist/protocol/tasks/rules.js'
import { ChannelLog } from '../../dist/store/channel-log.js'
import { CommitWatermark } from '../../dist/store/commit-watermark.js'
import { aroundWrites } from './real/node/disk.js'

export const SABOTAGE = {
  /** The store never flushes, and has no watermark that would notice. Only a power cut shows it. */
  'no-flush'(): void {
    aroundWrites((write) => write(false))
    CommitWatermark.prototype.publish = (): void => {}
  },

  /** A post is acknowledged as soon as it is queued for the disk. */
  'early-ack'(): void {
    const { append } = ChannelLog.prototype
    const queued = new WeakMap<object, number>()
    ChannelLog.prototype.append = async function (entries): Promise<number> {
      // In a group's channel, this would end the run before its first fault.
      if (this.name !== 'general') return append.call(this, entries)
      const last = queued.get(this) ?? this.count
      void append.call(this, entries)
      queued.set(this, last + entries.length)
      return last + 1
    }
  },

  /** One entry in sixteen is dropped on its way to the disk. */
  'drop-entries'(): void {
    const { append } = ChannelLog.prototype
    ChannelLog.prototype.append = function (entries): Promise<number> {
      const kept = entries.filter(
        ({ envelope, identity }) => envelope.type !== 'intel' || identity[0] !== '0',
      )
      return append.call(this, kept)
    }
  },

  /** The inbox does not recognise a mail that it has. */
  'repeat-mail'(): void {
    MailInbox.prototype.has = (): boolean => false
  },

  /** A task that is claimed can be claimed again. */
  'double-grant'(): void {
    const { objectionTo } = TaskRules.prototype
    TaskRules.prototype.objectionTo = function (...request): ReturnType<typeof objectionTo> {
      const objection = objectionTo.apply(this, request)
      return objection === 'already_claimed' && request[0] === 'claim' ? undefined : objection
    }
  },
}

export type Sabotage = keyof typeof SABOTAGE
