/** How long a writer may be silent before it loses its lock. */
export const DEFAULT_LEASE_MS = 30_000;
/** Several renewals may fail or come late before a lease runs out. */
export const RENEWALS_PER_LEASE = 4;
