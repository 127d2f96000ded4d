version: v2
clean: true
inputs:
  - directory: src/wire/proto
plugins:
  - local: ["node", "node_modules/@bufbuild/protoc-gen-es/bin/protoc-gen-es"]
    out: src/wire/generated
    opt: target=ts,import_extension=js
  - local: ["node", "scripts/codecs.js"]
    out: src/wire/generated
