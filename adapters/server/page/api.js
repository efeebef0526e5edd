// Reads from the server. The page sends nothing but GETs.

const TIMEOUT_MS = 10_000;

/** A request that failed. `code` is the server's, or `no_answer`. */
export class Problem extends Error {
  /** @param {string} code @param {string} detail */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** Parts of the page that ask the same thing at once share one request. @type {Map<string, Promise<any>>} */
const underWay = new Map();

export const hasToken = () => sessionStorage.getItem('token') !== null;

/** @param {string | null} token */
export function setToken(token) {
  underWay.clear();
  if (token === null) sessionStorage.removeItem('token');
  // A header cannot carry anything else, and no token has it.
  else sessionStorage.setItem('token', token.trim().replace(/[^!-~]/g, '?'));
}

/**
 * @param {string} path after `/v1/`
 * @param {Record<string, string | number | boolean>} query empty texts are left out
 * @returns {Promise<any>}
 */
export function get(path, query = {}) {
  const pairs = Object.entries(query).map(([name, value]) => [name, String(value)]);
  // Relative, so that the page works behind a proxy's path prefix.
  const url = `v1/${path}?${new URLSearchParams(pairs.filter(([, value]) => value !== ''))}`;
  const reply = underWay.get(url) ?? request(url).finally(() => underWay.delete(url));
  underWay.set(url, reply);
  return reply;
}

/** @param {string} url */
async function request(url) {
  const response = await fetch(url, {
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem('token')}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Problem('no_answer', 'the server does not answer');
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new Problem(body?.code ?? 'no_answer', body?.detail ?? `the reply had status ${response.status}`);
}

/**
 * The entry of a listing that has exactly this name. A path would not do: it cannot say `..`.
 * @param {string} path
 * @param {string} name
 * @returns {Promise<any>} null if there is none
 */
export async function getNamed(path, name) {
  const points = Array.from(name, (letter) => letter.codePointAt(0) ?? 0);
  const last = points.pop() ?? 0;
  const lower = last === 0xe000 ? 0xd7ff : Math.max(last - 1, 0);
  const justBefore = String.fromCodePoint(...points, lower, 0x10ffff);
  const { entries: [first] } = await get(path, { after: justBefore, limit: 1 });
  return first?.name === name ? first : null;
}

/** @param {any} entry of any listing @returns {string} */
export const nameOf = (entry) => entry.name ?? entry.key ?? entry.device.serial;
