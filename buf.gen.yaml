version: v2
clean: true
inputs:
  - directory: src/protocol/proto
plugins:
  - local: ["node", "node_modules/@bufbuild/protoc-gen-es/bin/protoc-gen-es"]
    out: src/protocol/generated
    opt: target=ts,import_extension=js
  - local: ["node", "scripts/codecs.js"]
    out: src/protocol/generated
