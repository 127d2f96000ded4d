/** Ids are written in hex wherever a person reads them, as etcd's tools do. */
export function hex(id: bigint): string {
  return id.toString(16);
}
