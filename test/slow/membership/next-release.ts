// A copy of the build, patched into a later release that has one new kind of entry.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { clone, toBinary } from "@bufbuild/protobuf";
import { FieldDescriptorProtoSchema, FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { expect } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { FEATURE_LEVEL, VERSION } from "../../../src/base/version.js";
import { file_command } from "../../../src/protocol/generated/command_pb.js";
import { scratchDirectory } from "../../support/scratch.js";

export const NEXT = { version: "99.0.0", featureLevel: FEATURE_LEVEL + 1 };
/** Field 1000, with a length. */
const STAMP_TAG = 1000 * 8 + 2;

/** The commands, and `stamp`, which carries what a put does under a number of its own. */
function commandsWithStamp() {
  const file = clone(FileDescriptorProtoSchema, file_command.proto);
  const { field } = file.messageType.find(({ name }) => name === "Command");
  const put = field.find(({ name }) => name === "put");
  field.push(
    Object.assign(clone(FieldDescriptorProtoSchema, put), { name: "stamp", jsonName: "stamp", number: 1000 }),
  );
  return Buffer.from(toBinary(FileDescriptorProtoSchema, file)).toString("base64");
}

/** Each member of it writes the key `stamp/NAME` once the cluster has `neededLevel`. Returns its command. */
export function buildNextRelease(neededLevel = NEXT.featureLevel) {
  const root = scratchDirectory();
  const dist = join(TENURE, "../..");
  cpSync(dist, join(root, "dist"), { recursive: true, filter: (path) => !/\.(ts|map)$/.test(path) });
  cpSync(join(dist, "../package.json"), join(root, "package.json"));
  symlinkSync(join(dist, "../node_modules"), join(root, "node_modules"));

  const patch = (file, from, to) => {
    const path = join(root, "dist", file);
    const parts = readFileSync(path, "utf8").split(from);
    expect(parts.length - 1, `how often ${file} has ${from}`).toBe(1);
    writeFileSync(path, parts.join(to));
  };
  patch("base/version.js", `VERSION = "${VERSION}"`, `VERSION = "${NEXT.version}"`);
  patch("base/version.js", `FEATURE_LEVEL = ${FEATURE_LEVEL};`, `FEATURE_LEVEL = ${NEXT.featureLevel};`);
  patch("protocol/generated/command_pb.js", 'fileDesc("', `fileDesc("${commandsWithStamp()}" ?? "`);
  const codec = "protocol/generated/command_codec.js";
  const [readPut, writePut] = [
    'message.operation = { case: "put",',
    'if (message.operation?.case === "put") {',
  ];
  patch(
    codec,
    `case 26:\n                ${readPut}`,
    `case ${STAMP_TAG}:
      message.operation = { case: "stamp", value: reader.nested(etcd.readPutRequest) };
      break;
    case 26: ${readPut}`,
  );
  patch(
    codec,
    writePut,
    `if (message.operation?.case === "stamp") {
      const length = writer.length;
      etcd.writePutRequest(writer, message.operation.value);
      writer.delimit(${STAMP_TAG}, length);
    }
    ${writePut}`,
  );
  patch("state/state.js", 'case "put":', 'case "stamp": case "put":');
  patch(
    "server/start.js",
    "opened.member = member;",
    `opened.member = member;
    let stamped = false;
    setInterval(() => {
      if (stamped || member.featureLevel < ${neededLevel}) return;
      stamped = true;
      const value = { key: Buffer.from("stamp/" + name), value: Buffer.from(VERSION), lease: 0n };
      member.write({ case: "stamp", value }).catch(() => (stamped = false));
    }, 20).unref();`,
  );
  return join(root, "dist/cli/main.js");
}
