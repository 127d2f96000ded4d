// From the built package, so that the page is compiled by itself and can take nothing but types from the server.
export type * from "../dist/protocol/dashboard.js";
export type * from "../dist/protocol/timeline.js";
