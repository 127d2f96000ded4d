import { GrpcError } from "../../net/grpc.js";
import { jsonValues } from "../etcd/gateway/json-values.js";
import { Rejection } from "./reply.js";

const UINT64_MAX = 2n ** 64n - 1n;

export function parseUint64(text: string): bigint | undefined {
  const value = /^\d{1,20}$/.test(text) ? BigInt(text) : undefined;
  return value !== undefined && value <= UINT64_MAX ? value : undefined;
}

/** A part of a JSON body, read as Go reads one: names in any case, and null as if it were missing. */
export class Field {
  private constructor(
    readonly value: unknown,
    private readonly name: string,
    /** How a complaint begins. */
    private readonly opening: string,
  ) {}

  static parse(body: Buffer, opening: string): Field {
    try {
      const [value] = jsonValues(body.toString());
      return new Field(value ?? undefined, "the body", opening);
    } catch (error) {
      throw error instanceof GrpcError ? new Rejection(400, `${opening}: ${error.message}`) : error;
    }
  }

  get given(): boolean {
    return this.value !== undefined;
  }

  get(name: string): Field {
    const { value = {} } = this;
    if (typeof value !== "object" || value === null || Array.isArray(value)) throw this.mustBe("an object");
    const wanted = name.toLowerCase();
    const found = Object.entries(value).findLast(([each]) => each.toLowerCase() === wanted);
    return new Field(found?.[1] ?? undefined, name, this.opening);
  }

  list(): Field[] {
    const { value = [] } = this;
    if (!Array.isArray(value)) throw this.mustBe("an array");
    return value.map((item) => new Field(item ?? undefined, `each item of ${this.name}`, this.opening));
  }

  string(): string {
    const { value = "" } = this;
    if (typeof value !== "string") throw this.mustBe("a string");
    // The log holds UTF-8, which has no place for half of a surrogate pair.
    return Buffer.from(value).toString();
  }

  uint64(): bigint {
    const { value = 0 } = this;
    const parsed = typeof value === "object" ? undefined : parseUint64(String(value));
    if (parsed === undefined) throw this.mustBe(`a whole number from 0 to ${UINT64_MAX}`);
    return parsed;
  }

  base64(): Buffer {
    const text = this.string().replace(/[\r\n]/g, "");
    if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) throw this.mustBe("base64");
    return Buffer.from(text, "base64");
  }

  mustBe(what: string): Rejection {
    return new Rejection(400, `${this.opening}: ${this.name} must be ${what}`);
  }
}
