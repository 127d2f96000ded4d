// All that the reader has chosen is in the URL's fragment, so links, reloads and the back button work.
export type Query = Readonly<Record<string, string | number | undefined>>;

export interface Address {
  readonly page: string;
  readonly query: Readonly<Record<string, string | undefined>>;
}

export function currentAddress(): Address {
  const [, page = "", query] = /^#\/?(\w*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given)}`;
}

export function linkTo(page: string, query?: Query): string {
  return withQuery(`#/${page}`, query);
}
