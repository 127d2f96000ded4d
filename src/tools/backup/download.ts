import { BackupError, type BackupSink, isEtcdSnapshot } from "../../protocol/backup.js";
import { Maintenance } from "../../protocol/generated/etcd_pb.js";
import { fromAny, type SourceOptions } from "./source.js";

/** Copies a Tenure member's backup. */
export function download(options: SourceOptions, sink: BackupSink): Promise<void> {
  return fromAny(options, (source) => {
    let first = true;
    sink.restart();
    return source.stream(Maintenance.method.snapshot, {}, ({ blob }) => {
      if (first && isEtcdSnapshot(blob)) {
        throw new BackupError(
          `${source.origin} is etcd, whose snapshots Tenure cannot read. To move its keys to Tenure, run ` +
            `\`tenure snapshot import FILE --from ${source.origin}\``,
        );
      }
      first = false;
      sink.write(blob);
    });
  });
}
