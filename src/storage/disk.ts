/**
 * One flat directory. A failure rejects with an error that has the system's `code`.
 *
 * After a power loss, any of the creations, renames and removals since the last `syncDirectory` may
 * have been undone, each as a whole. Bytes written since a file's last `sync` may hold anything, and
 * all other bytes are as they were.
 */
export interface Disk {
  /** For messages. */
  readonly path: string;
  list(): Promise<string[]>;
  /**
   * Fails if the name is taken. A journal is only appended to, and synced after each write. To make that quick,
   * it may have zeros after its last write until it is closed, and keep them after a crash.
   */
  create(name: string, use?: "journal"): Promise<DiskFile>;
  open(name: string): Promise<DiskFile>;
  /** Replaces any file called `to`. Open files stay usable. */
  rename(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
  syncDirectory(): Promise<void>;
}

export interface DiskFile {
  size(): Promise<number>;
  /** Returns fewer bytes only at the end of the file. They are the caller's to keep. */
  read(offset: number, length: number): Promise<Uint8Array>;
  /** Writes all the bytes, which must not change meanwhile. A failure may leave some written. */
  write(offset: number, bytes: Uint8Array): Promise<void>;
  /** Makes the finished writes and the size durable, but not the name. */
  sync(): Promise<void>;
  close(): Promise<void>;
}
