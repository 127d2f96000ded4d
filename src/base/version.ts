/** Tenure's release. A test keeps it equal to the one in package.json. */
export const VERSION = "0.1.0";

/**
 * Rises with each release that adds a kind of entry or changes what one does. Such an entry may be written
 * only once the cluster's level, which is replicated, has reached that release's.
 */
export const FEATURE_LEVEL = 2;
