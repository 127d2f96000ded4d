const counts = new Map<string, number>();

/** Notes that a rare branch ran, so that a test or the simulator can show that it got there. */
export function mark(name: string): void {
  counts.set(name, (counts.get(name) ?? 0) + 1);
}

/** How often each mark has been passed in this thread. */
export const marks: ReadonlyMap<string, number> = counts;
