// Holds: the list, and one hold with its state, its items and its history.

import { get } from './api.js';
import { element } from './dom.js';
import { counted, figure, momentAndRelative, relative } from './format.js';
import { borrowerOf, historyOf, LOAN_PREFIX } from './history.js';
import { listing } from './listing.js';
import { panel } from './panel.js';
import { badge, facts, link, note, table, userText } from './widgets.js';

/** @import { Hold, HoldItem, JournalEntry, Page } from './types.js' */
/** @import { Column } from './widgets.js' */

/** A hold can have a thousand items. */
const MOST_ITEMS_IN_HISTORY = 5;

/** @type {Record<string, [tone: Parameters<typeof badge>[0], meaning: string]>} */
const STATES = {
  open: ['warn', 'Its units are reserved, and nobody else can have them.'],
  completed: ['info', 'The completed units are sold. Any others went back on sale.'],
  released: ['plain', 'It was given up. The units that were not completed went back on sale.'],
  expired: ['bad', 'Its time ran out. The units that were not completed went back on sale.'],
};

/** @param {string} state */
const stateBadge = (state) => badge(STATES[state][0], state);

/** @type {Column<Hold>[]} */
const COLUMNS = [
  ['Key', 'name', ({ key }) => link('hold', key)],
  ['State', 'text', ({ state, due_ms: due }) => element('span', {}, stateBadge(state),
    state === 'open' && due !== null && element('span.note', {}, ` expires ${relative(due)}`))],
  ['Units', 'number', ({ items }) => figure(items.reduce((sum, { units }) => sum + units, 0))],
];

/** With no search, those that are open, but not the devices', which would crowd out the orders. @param {string} search */
export const holdList = (search = '') => listing({
  id: 'holds',
  title: search ? 'Holds' : 'Open holds',
  path: 'holds',
  query: search ? { search } : { state: 'open' },
  skip: search ? undefined : LOAN_PREFIX,
  except: search,
  none: 'None is open.',
  columns: () => COLUMNS,
});

/** @param {Hold} hold */
function present({ key, state, due_ms: due, created_ms: created, ended_ms: ended, note: text, items }) {
  const isOpen = state === 'open';
  const serial = isOpen && borrowerOf(key);
  const meaning = serial ? ['Its units are lent to the device ', link('device', serial), '.'] : [STATES[state][1]];
  return element('div', {},
    element('p.state', {}, stateBadge(state), ' ', ...meaning),
    facts([
      ['Note', text && userText(text)],
      ['Created', created !== undefined && momentAndRelative(created)],
      ['Ended', ended !== undefined && momentAndRelative(ended)],
      [isOpen ? 'Expires' : 'Kept until', due === null ? isOpen && 'never' : momentAndRelative(due)],
    ]),
    element('div.items', {}, element('h3', {}, 'Items'), table([
      ['Stock', 'name', ({ name }) => link('stock', name)],
      ['Units', 'number', ({ units }) => figure(units)],
      ['Completed', 'number', ({ completed }) => figure(completed)],
      ['Still held', 'number', ({ units, completed }) => figure(isOpen ? units - completed : 0)],
    ], items)));
}

/** @param {JournalEntry} entry */
function details({ items = [] }) {
  const one = (/** @type {HoldItem} */ { name, units, completed }, /** @type {number} */ at) =>
    [at ? ', ' : ': ', `${figure(units)}\u00a0×\u00a0`, link('stock', name), completed > 0 && ` (${figure(completed)} completed)`];
  const more = items.length - MOST_ITEMS_IN_HISTORY;
  return [...items.slice(0, MOST_ITEMS_IN_HISTORY).flatMap(one), more > 0 && ` and ${counted(more, 'more item')}`];
}

/** @param {string} key */
export function holdPanel(key) {
  const history = historyOf(key, (entry) => entry.name === key && entry.op.startsWith('hold_'));
  return panel({
    id: 'hold',
    title: [element('span.kind', {}, 'Hold '), userText(key)],
    isWide: true,
    load: () => Promise.all([/** @type {Promise<Page<Hold>>} */ (get('holds', { key })), history.load()]),
    isEmpty: ([page, { entries }]) => page.entries.length + entries.length === 0,
    render: ([{ entries: [hold] }, stretch], { refresh }) => [
      hold ? present(hold) : note('There is no hold with this key now. One that has ended is kept only for a while.'),
      history.render(stretch, refresh, details),
    ],
  });
}
