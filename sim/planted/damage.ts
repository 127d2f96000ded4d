import type { Patch } from "./patch.js";

/** Mistakes in the repair of damaged files. */
export const DAMAGE_BUGS: Record<string, readonly Patch[]> = {
  "vote at once after damage": [
    { module: "raft/raft.js", find: 'message.type === "voteRequest" && this.incomplete', put: "false" },
  ],
  "campaign at once after damage": [{ module: "raft/raft.js", find: "&& !this.incomplete", put: "" }],
  "follow the leader that counts on what was lost": [
    { module: "raft/raft.js", find: "if (this.term <= this.lossTerm)", put: "if (false)" },
  ],
  "forget a loss at the next start": [
    {
      module: "storage/storage.js",
      find: ": findings.manifest;",
      put: ": { ...findings.manifest, loss: undefined };",
    },
  ],
  "leave the log out of the scrub": [
    { module: "storage/upkeep.js", find: "of [...log.segments]", put: "of []" },
  ],
};
