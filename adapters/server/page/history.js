// The journal's entries about one name, newest first, a page at a time.

import { get, Problem } from './api.js';
import { element } from './dom.js';
import { moment, sentence } from './format.js';
import { note, pager, table, userText, warning, withCode } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { JournalEntry } from './types.js' */
/** @import { Column } from './widgets.js' */

/** What the journal has in place of a text that may be another team's. */
export const HIDDEN = '(hidden)';
/** The units that are lent to a device are in holds called `tallymark-loan/SERIAL/NUMBER`. */
export const LOAN_PREFIX = 'tallymark-loan/';
const PAGE_SIZE = 10;
const FIRST_OPS = ['hold_create', 'device_add'];

/** @type {Record<string, string>} */
const ACTIONS = {
  counter_next: 'Counted', counter_set: 'Set', counter_create: 'Imported', counter_delete: 'Deleted',
  number_next: 'Number issued',
  stock_init: 'Set up', stock_reserve: 'Reserved', stock_complete: 'Completed', stock_release: 'Released',
  stock_restock: 'Restocked', stock_withdraw: 'Withdrawn', stock_count: 'Stocktake', stock_delete: 'Deleted',
  stock_create: 'Imported', stock_set: 'Replaced by an import',
  hold_create: 'Hold created', hold_change: 'Hold changed', hold_complete: 'Hold completed',
  hold_release: 'Hold released', hold_extend: 'Hold extended', hold_expire: 'Hold expired', hold_restore: 'Hold imported',
  device_add: 'Added', device_allot: 'Levels set', device_revoke: 'Revoked', device_write_off: 'Written off',
  device_difference: 'The books differed',
};

/** @type {Record<string, string>} */
const LOAN_ACTIONS = {
  hold_create: 'Lent to a device', hold_change: 'Loan changed', hold_complete: 'Device’s sales booked', hold_release: 'Loan returned',
};

/** Why there are no entries, by the server's code. @type {Record<string, string>} */
const ABSENCES = {
  journal_off: 'The journal is off, so no history is recorded. Turn it on with `tallymark journal keep default`.',
  needs_upgrade: 'This store has no journal yet, so no history is recorded. `tallymark upgrade` gives it one.',
};

/** The serial number of the device whose loan this hold is. @param {string} key */
export const borrowerOf = (key) => key.startsWith(LOAN_PREFIX) && key.slice(LOAN_PREFIX.length, key.lastIndexOf('/'));

/** @param {JournalEntry} entry */
export function action({ op, name, hold }) {
  if (borrowerOf(name) && op in LOAN_ACTIONS) return LOAN_ACTIONS[op];
  return op === 'hold_complete' && hold?.state === 'open' ? 'Hold completed in part' : ACTIONS[op] ?? op;
}

/**
 * @typedef {object} Stretch
 * @property {JournalEntry[]} entries oldest first; the last PAGE_SIZE are the page
 * @property {string[]} trail the cursor that each page up to this one ends before
 * @property {string} [earlier] the cursor before which to read on, if there may be more
 * @property {boolean} [isTrimmed]
 * @property {string} [absence] why the journal cannot be read
 */

/**
 * @param {string} name
 * @param {(entry: JournalEntry) => boolean} isWanted a counter, a stock and a hold can share a name
 * @param {number} limit how many entries to read at once
 */
export function historyOf(name, isWanted, limit = PAGE_SIZE + 1) {
  let ends = [''];

  /** @param {string[]} trail @returns {Promise<Stretch>} */
  async function load(trail = ends) {
    try {
      /** @type {{ entries: JournalEntry[], start: string }} */
      const page = await get('journal', { name, before: trail[trail.length - 1], latest: true, limit });
      const entries = page.entries.filter(isWanted);
      const lastRead = page.entries.length === limit ? page.entries[0] : undefined;
      const earlier = (entries.length > PAGE_SIZE ? entries.at(-PAGE_SIZE) : lastRead)?.cursor;
      // A cursor begins with the number of entries up to it.
      return { entries, trail, earlier, isTrimmed: parseInt(page.start, 10) > 0 };
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      if (problem.code.endsWith('_cursor') && trail.length > 1) return load(['']);
      if (problem.code === 'unsupported') return { entries: [], trail: [''], absence: sentence(problem.message) };
      if (problem.code in ABSENCES) return { entries: [], trail: [''], absence: ABSENCES[problem.code] };
      throw problem;
    }
  }

  /**
   * @param {Stretch} stretch
   * @param {() => void} refresh
   * @param {(entry: JournalEntry) => Child[]} details what to say after the action
   * @param {Column<JournalEntry>[]} figures
   */
  function render({ entries, trail, earlier, isTrimmed, absence }, refresh, details, figures = []) {
    ends = trail;
    const goTo = (/** @type {string[]} */ newEnds) => () => {
      ends = newEnds;
      refresh();
    };
    const mayLackStart = !absence && !earlier && !(entries[0]?.name === name && FIRST_OPS.includes(entries[0].op));
    return element('div.history', {},
      element('h3', {}, 'History'),
      absence && warning(...withCode(absence)),
      entries.length > 0 && table([
        ['When', 'time', (entry) => moment(entry.time_ms)],
        ['What', 'name', (entry) => element('div', {}, action(entry), ...details(entry), origin(entry))],
        ...figures,
      ], entries.slice(-PAGE_SIZE).reverse()),
      mayLackStart && (isTrimmed
        ? warning('The journal has been trimmed, so anything earlier is no longer known.')
        : entries.length === 0 && note('The journal has nothing earlier about it.')),
      pager(trail.length, ['Newer', trail.length > 1 && goTo(trail.slice(0, -1))],
        ['Older', earlier !== undefined && goTo([...trail, earlier])]));
  }

  return { load: () => load(), render };
}

/** A loan's note only repeats its device's name. @param {JournalEntry} entry */
export const quotedNote = ({ name, note }) => note && !borrowerOf(name) && `“${note}”`;

/** Who asked for the change, and why. @param {JournalEntry} entry */
function origin(entry) {
  const { name, token, key, transaction } = entry;
  /** @type {[label: string, text: string | false | undefined][]} */
  const labelled = [
    ['', quotedNote(entry)], ['by ', token], ['request key ', key], ['transaction ', !borrowerOf(name) && transaction],
  ];
  const parts = labelled.flatMap(([label, text]) => (text ? [[' · ', label, userText(text)]] : []));
  return parts.length > 0 && element('div.note', {}, ...parts.flat().slice(1));
}
