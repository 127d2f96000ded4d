// The Leases of one namespace, and what the API server's refusals mean.
import { AuthError, RequestError } from "../../errors.js";
import type { MaybeSignal, Signal } from "../../signals.js";
import { type Draft, type LeaseRecord, recordOf } from "./record.js";
import type { Requests } from "./requests.js";
import { type Answer, errorTextOf, fieldsOf } from "./transport.js";

const GROUP = "coordination.k8s.io";

export class Leases {
  readonly #path: string;

  constructor(
    private readonly requests: Requests,
    readonly namespace: string,
  ) {
    this.#path = `/apis/${GROUP}/v1/namespaces/${namespace}/leases`;
  }

  /** Checks the address and the credentials. Permissions can differ by name, so those show later. */
  async probe(signal: MaybeSignal): Promise<void> {
    const answer = await this.requests.call({ method: "GET", path: `/apis/${GROUP}/v1` }, signal, true);
    const { kind } = fieldsOf(answer.body);
    if (kind === "APIResourceList" || (kind === "Status" && answer.status === 403)) return;
    if (answer.status === 401) throw this.#refusal(answer, "get", "");
    throw new RequestError(
      `${this.requests.transport.server} does not serve Kubernetes' ${GROUP}/v1 (${errorTextOf(answer)})`,
    );
  }

  /** Linearizable, since it names no version. */
  async get(
    name: string,
    signal: MaybeSignal,
    dueMs?: number,
  ): Promise<{ record?: LeaseRecord; date: string | undefined }> {
    const answer = await this.requests.call({ method: "GET", path: `${this.#path}/${name}`, dueMs }, signal);
    const { status, body, date } = answer;
    if (status === 200) return { record: recordOf(body), date };
    if (status === 404 && fieldsOf(body).reason === "NotFound") return { date };
    throw this.#refusal(answer, "get", name);
  }

  /**
   * Writes if the Lease is still as the draft found it. Resolves to `undefined` on a conflict, which may
   * be with an earlier attempt of this very write: only a read can tell.
   */
  async write(
    name: string,
    { metadata, spec }: Draft,
    signal: MaybeSignal,
    dueMs?: number,
  ): Promise<LeaseRecord | undefined> {
    const body = { apiVersion: `${GROUP}/v1`, kind: "Lease", metadata: { ...metadata, name }, spec };
    const exists = metadata.resourceVersion !== undefined;
    const answer = await this.requests.call(
      exists
        ? { method: "PUT", path: `${this.#path}/${name}`, body, dueMs }
        : { method: "POST", path: this.#path, body },
      signal,
    );
    if (answer.status === 200 || answer.status === 201) return recordOf(answer.body);
    if (answer.status === 409 || (exists && answer.status === 404)) return undefined;
    throw this.#refusal(answer, exists ? "update" : "create", name);
  }

  /** Calls back when the Lease may have changed, until the stream ends. */
  async watch(name: string, onActivity: () => void, signal: Signal): Promise<void> {
    const path = `${this.#path}?watch=true&fieldSelector=metadata.name%3D${name}`;
    const answer = await this.requests.once({ method: "GET", path, onActivity }, signal);
    if (answer.status !== 200) throw this.#refusal(answer, "watch", name);
  }

  #refusal(answer: Answer, verb: string, name: string): RequestError {
    const said = errorTextOf(answer);
    if (answer.status === 401) {
      const { server } = this.requests.transport;
      return new AuthError("login", `Kubernetes at ${server} does not accept the credentials (${said})`);
    }
    const refused = `Kubernetes refused to ${verb} the Lease ${this.namespace}/${name}`;
    // A quota, a policy or a namespace on its way out also answers 403, and no Role would help.
    const byAdmission = /exceeded quota|being terminated|admission ?(webhook|policy)/i.test(said);
    if (answer.status !== 403 || byAdmission) return new RequestError(`${refused} (${said})`);
    return new AuthError(
      "permission",
      `${refused}: grant the verb "${verb}" on "leases" in the API group "${GROUP}", with a Role in the ` +
        `namespace "${this.namespace}" (${said})`,
    );
  }
}
