// Counters: the list, and one counter with its history. Values stay text, since they can exceed 2^53.

import { getNamed } from './api.js';
import { element } from './dom.js';
import { historyOf } from './history.js';
import { listing } from './listing.js';
import { panel } from './panel.js';
import { link, note, tiles, userText } from './widgets.js';

/** @import { Counter } from './types.js' */
/** @import { Column } from './widgets.js' */

/** @type {Column<Counter>[]} */
const COLUMNS = [['Name', 'name', ({ name }) => link('counter', name)], ['Value', 'number', ({ value }) => value]];

/** @param {string} search */
export const counterList = (search = '') =>
  listing({ id: 'counters', title: 'Counters', path: 'counters', query: { search }, except: search, columns: () => COLUMNS });

/** @param {string} name */
export function counterPanel(name) {
  const history = historyOf(name, ({ op }) => op.startsWith('counter_') || op === 'number_next');
  return panel({
    id: 'counter',
    title: [element('span.kind', {}, 'Counter '), userText(name)],
    isWide: true,
    load: () => Promise.all([/** @type {Promise<Counter | null>} */ (getNamed('counters', name)), history.load()]),
    isEmpty: ([counter, { entries }]) => !counter && entries.length === 0,
    render: ([counter, stretch], { refresh }) => [
      counter ? tiles([['Value', counter.value]]) : note('There is no counter of this name now.'),
      history.render(stretch, refresh, ({ text }) => (text ? [' ', userText(text)] : []), [
        ['Step', 'number', ({ step }) => step ?? '–'],
        ['Value', 'number', ({ value }) => value ?? '–'],
      ]),
    ],
  });
}
