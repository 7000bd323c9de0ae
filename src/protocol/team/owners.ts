// A claim or a lock belongs to a member and an owner, which is a name that the member's node gives it.

/** How the name of a library client or an MCP session starts. It has another name after a restart. */
export const CLIENT_PREFIX = 'client-'

/** Whether a user chose this name. Such an owner speaks only for its own claims, and any other for all of its member's. */
export function isChosenOwner(owner: string): boolean {
  return owner !== '' && !owner.startsWith(CLIENT_PREFIX)
}
