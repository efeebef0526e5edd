// A panel that pages through one of the server's listings.

import { get, nameOf } from './api.js';
import { panel } from './panel.js';
import { note, pager, table } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { Page } from './types.js' */
/** @import { Column } from './widgets.js' */

const PAGE_SIZE = 10;
/** The server ends a long search early. After this many such replies, the reader decides whether to go on. */
const MOST_REQUESTS = 8;

/**
 * @template T
 * @template {Page<T>} [P=Page<T>]
 * @param {object} parts
 * @param {string} parts.id
 * @param {string} parts.title
 * @param {string} parts.path
 * @param {Record<string, string>} parts.query
 * @param {(page: P) => Column<T>[]} parts.columns
 * @param {(page: P) => Child} [parts.summary]
 * @param {string} [parts.none] what to say if it is empty
 * @param {string} [parts.skip] names that begin with this are left out
 * @param {string} [parts.except] a name to leave out, since it is shown in full
 */
export function listing({ id, title, path, query, columns, summary, none = 'None yet.', skip, except }) {
  /** Where each page up to this one begins. */
  let starts = [{ after: '', followsFullPage: false }];

  /** @param {string} after @param {number} limit @returns {Promise<P>} */
  async function read(after, limit) {
    /** @type {P} */
    const page = await get(path, { ...query, after, limit });
    if (!skip) return page;
    const next = page.next?.startsWith(skip) ? `${skip}\u{10ffff}` : page.next;
    return { ...page, next, entries: page.entries.filter((entry) => !nameOf(entry).startsWith(skip)) };
  }

  /** @param {typeof starts} trail @returns {Promise<{ page: P, trail: typeof starts }>} */
  async function load(trail) {
    const { after, followsFullPage } = trail[trail.length - 1];
    let page = await read(after, PAGE_SIZE);
    for (let asked = 1; asked < MOST_REQUESTS && page.next !== null && page.entries.length < PAGE_SIZE; asked++) {
      const more = await read(page.next, PAGE_SIZE - page.entries.length);
      page = { ...more, entries: [...page.entries, ...more.entries] };
    }
    const isDeleted = followsFullPage && page.entries.length === 0 && page.next === null;
    return isDeleted ? load(trail.slice(0, -1)) : { page, trail };
  }

  const rowsOf = (/** @type {P} */ page) => page.entries.filter((entry) => nameOf(entry) !== except);

  return panel({
    id,
    title: [title],
    isWide: Boolean(query.search),
    load: () => load(starts),
    isEmpty: ({ page, trail }) => rowsOf(page).length === 0 && page.next === null && trail.length === 1,
    render({ page, trail }, { refresh }) {
      starts = trail;
      const goTo = (/** @type {typeof starts} */ newStarts) => () => {
        starts = newStarts;
        refresh();
      };
      const [rows, { next }, isFull] = [rowsOf(page), page, page.entries.length === PAGE_SIZE];
      return [
        summary?.(page),
        rows.length > 0 ? table(columns(page), rows) : next === null && note(trail.length > 1 ? 'No more.' : none),
        next !== null && !isFull && note('Only part of the store has been searched. Next searches on.'),
        pager(trail.length, ['Previous', trail.length > 1 && goTo(trail.slice(0, -1))],
          ['Next', next !== null && goTo([...trail, { after: next, followsFullPage: isFull }])]),
      ];
    },
  });
}
