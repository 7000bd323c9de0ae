// These types are public.

/** A poll or task for which a home has begun to answer again. */
export interface Resumed {
  kind: 'poll' | 'task'
  id: string
  channel: string
}
