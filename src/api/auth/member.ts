import type { Operation, Results } from "../../state/operation.js";
import type { ApiMember } from "../member.js";

/** No other API has `write`, so every operation enters the log in the name of a caller that was judged. */
export interface AuthMember extends ApiMember {
  write<Case extends Operation["case"]>(operation: Operation & { case: Case }): Promise<Results[Case]>;
}
