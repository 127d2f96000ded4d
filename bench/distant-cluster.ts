import { startRelay } from "../harness/relay.js";
import { type Cluster, type Release, reserveAddress, ServerProcess } from "../harness/servers.js";

/** Three members, each of which the others reach only through a relay that adds this round trip. */
export async function startDistantCluster(release: Release, roundTripMs: number): Promise<Cluster> {
  const seats = await Promise.all(
    [..."abc"].map(async (name) => {
      const address = await reserveAddress(name);
      return { address, relay: await startRelay(address.peerUrl, roundTripMs / 2) };
    }),
  );
  const initial = seats.map(({ address, relay }) => `${address.name}=${relay.url}`).join(",");
  const members = seats.map(
    ({ address, relay }) =>
      new ServerProcess(release, { ...address, advertisedPeerUrl: relay.url }, [
        "--initial-cluster",
        initial,
      ]),
  );
  const remove = async (): Promise<void> => {
    await Promise.all(members.map((member) => member.remove()));
    await Promise.all(seats.map(({ relay }) => relay.close()));
  };
  try {
    await Promise.all(members.map((member) => member.start()));
  } catch (error) {
    await remove();
    throw error;
  }
  return { members, endpoints: members.map(({ url }) => url).join(","), remove };
}
