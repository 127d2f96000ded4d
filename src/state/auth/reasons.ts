/** The first three say who may do what. The rest are answers to a change of users or roles. */
export type AuthRefusalReason =
  | "anonymous"
  | "login-void"
  | "permission-denied"
  | "auth-full"
  | "no-root-user"
  | "no-root-role"
  | "root-needed"
  | "user-exists"
  | "user-not-found"
  | "user-has-no-password"
  | "role-exists"
  | "role-not-found"
  | "role-not-granted"
  | "permission-not-granted";
