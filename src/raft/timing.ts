// Raft's sense of time. It counts ticks and reads no clock, so a member that wakes from a pause first
// reads its messages instead of declaring everyone dead.

/** How often the member must call `tick`. */
export const TICK_MS = 50;

export const HEARTBEAT_TICKS = 2;

/** A follower campaigns after a silence drawn from this range. */
export const ELECTION_MIN_TICKS = 14;
export const ELECTION_MAX_TICKS = 20;

/** For this long after hearing a leader, a member helps nobody unseat it. Ticks are not in phase, hence 2. */
export const LOYALTY_TICKS = ELECTION_MIN_TICKS - 2;

/** How long a member stands back for a rival, so that the two do not split the vote. More at a distance. */
export const DEFER_TICKS = 4;

/** A disk write that takes this long counts as hung. */
export const DISK_STALL_TICKS = 40;
