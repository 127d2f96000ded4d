// Loaded into a member with --import. On SIGUSR2 it prints the longest turn of the event loop since the last.
let lastMs = performance.now();
let longestMs = 0;

function look(): void {
  const nowMs = performance.now();
  longestMs = Math.max(longestMs, nowMs - lastMs);
  lastMs = nowMs;
}

setInterval(look, 2).unref();
process.on("SIGUSR2", () => {
  look();
  process.stderr.write(`longest hold: ${longestMs} ms\n`);
  longestMs = 0;
});
