/** Warns when certificates that changed on disk cannot be used. */
export const RELOAD_LISTENER = {
  kept: (why: string) => process.emitWarning(`Tenure keeps the certificates that it had: ${why}`),
};
