/** The name of a team, or of a member. It cannot be taken for an agent id, a DID or a key. */
export const MEMBER_NAME = /^(?!agent_)[a-z0-9][a-z0-9_-]{0,39}$/
