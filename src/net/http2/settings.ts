// The payload of SETTINGS (RFC 9113, 6.5).
import { demand, ErrorCode, PAYLOAD_MAX_BYTES, Setting, WINDOW_MAX_BYTES } from "./protocol.js";

const SETTING_BYTES = 6;

export interface ServerSettings {
  readonly streamsMax: number;
  readonly headersMaxBytes: number;
  /** Neither window may be less than HTTP/2's initial one, which a client uses until it hears of these. */
  readonly streamWindowBytes: number;
  readonly connectionWindowBytes: number;
}

/** What one frame changes, as far as the server cares. */
export interface ClientSettings {
  /** The least that the frame names. */
  tableMaxBytes: number;
  streamWindowBytes: number | undefined;
}

export function readSettings(payload: Buffer): ClientSettings {
  const settings: ClientSettings = { tableMaxBytes: Infinity, streamWindowBytes: undefined };
  for (let at = 0; at < payload.length; at += SETTING_BYTES) {
    const value = payload.readUInt32BE(at + 2);
    switch (payload.readUInt16BE(at)) {
      case Setting.HEADER_TABLE_SIZE:
        settings.tableMaxBytes = Math.min(settings.tableMaxBytes, value);
        break;
      case Setting.ENABLE_PUSH:
        demand(value <= 1, "ENABLE_PUSH is neither 0 nor 1");
        break;
      case Setting.INITIAL_WINDOW_SIZE:
        demand(value <= WINDOW_MAX_BYTES, "INITIAL_WINDOW_SIZE is too large", ErrorCode.FLOW_CONTROL);
        settings.streamWindowBytes = value;
        break;
      case Setting.MAX_FRAME_SIZE:
        demand(value >= PAYLOAD_MAX_BYTES && value < 2 ** 24, "MAX_FRAME_SIZE is out of range");
        break;
    }
  }
  return settings;
}

export function encodeSettings(settings: ServerSettings): Buffer {
  const pairs = [
    [Setting.MAX_CONCURRENT_STREAMS, settings.streamsMax],
    [Setting.INITIAL_WINDOW_SIZE, settings.streamWindowBytes],
    [Setting.MAX_HEADER_LIST_SIZE, settings.headersMaxBytes],
  ] as const;
  const payload = Buffer.alloc(pairs.length * SETTING_BYTES);
  let at = 0;
  for (const [setting, value] of pairs) at = payload.writeUInt32BE(value, payload.writeUInt16BE(setting, at));
  return payload;
}
