// The pool of worker ids: a map and the totals of each range.

import { get } from './api.js';
import { element } from './dom.js';
import { explorer } from './explorer.js';
import { figure } from './format.js';
import { panel } from './panel.js';
import { note, userText } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { Pool, Range, Worker } from './types.js' */

const MOST_SQUARES = 512;
/** A square that stands for several worker ids shows the first of these that any of them has. */
const STATES = ['conflict', 'leased', 'permanent', 'retired', 'left_out'];

/** @returns {Promise<Pool>} without the free worker ids */
export async function getPool() {
  /** @type {Pool} */
  const pool = await get('workers');
  return { ...pool, workers: pool.workers.filter(({ state }) => state !== 'free') };
}

/** @param {Range | null} range @param {Worker} entry */
const isIn = (range, { worker }) => range !== null && range.first <= worker && worker <= range.last;

/** @param {Range} range @param {Worker[]} taken */
export const freeIn = (range, taken) => range.last + 1 - range.first - taken.filter((it) => isIn(range, it)).length;

/** @param {string} state */
const label = (state) => (state === 'conflict' ? 'in conflict' : state.replace('_', ' '));

/** Its state and its owners. @param {Worker} entry @returns {Child[]} */
export function describe({ state, retired, owners }) {
  const names = owners.flatMap(({ kind, name }, at) => [at ? ', ' : ' (', kind === 'device' && 'device ', userText(name)]);
  return [label(state), state === 'conflict' && retired && ', claimed although retired', ...names, owners.length > 0 && ')'];
}

export function workersPanel() {
  /** @type {number | undefined} */
  let pickedWorker;

  /**
   * @param {string} id @param {string} title
   * @param {Range | null} range without one, each worker id has a square and none is free
   * @param {Worker[]} taken @param {() => void} redraw
   */
  function map(id, title, range, taken, redraw) {
    const size = range ? range.last + 1 - range.first : taken.length;
    const each = Math.ceil(size / MOST_SQUARES);
    /** The indexes in `taken` that each square stands for. @type {number[][]} */
    const squares = Array.from({ length: Math.ceil(size / each) }, () => []);
    taken.forEach(({ worker }, at) => squares[Math.floor((range ? worker - range.first : at) / each)].push(at));
    const picked = taken.findIndex(({ worker }) => worker === pickedWorker);
    const picture = element('div.map', {}, ...squares.map((indexes) => {
      const state = STATES.find((it) => indexes.some((at) => taken[at].state === it)) ?? 'free';
      const index = indexes.find((at) => taken[at].state === state);
      return element(`i.${state}${indexes.includes(picked) ? '.picked' : ''}`, { 'data-index': index });
    }));
    const totals = STATES.map((state) => ({ state, count: taken.filter((it) => it.state === state).length }));
    const free = range ? [{ state: 'free', count: freeIn(range, taken) }] : [];
    return element('div', { id },
      element('h3', {}, title, range && ` ${range.first}–${range.last}`),
      element('ul.legend', {}, ...[...free, ...totals.filter(({ count }) => count)].map(({ state, count }) =>
        element('li', {}, element(`i.${state}`), `${figure(count)} ${label(state)}`))),
      taken.length === 0 ? picture : explorer({
        label: `${title}: the worker ids in use`,
        count: taken.length,
        picked,
        caption: picked < 0 ? ['For an owner, point at a square or use the arrow keys.']
          : [`${pickedWorker}: `, ...describe(taken[picked])],
        pick(index) {
          pickedWorker = taken[index].worker;
          redraw();
        },
        pointAt: ({ target }) => Number(/** @type {HTMLElement} */ (target).dataset.index ?? -1),
      }, picture),
      each > 1 && note(`A square is ${figure(each)} worker ids.`));
  }

  return panel({
    id: 'workers',
    title: ['Worker ids'],
    isWide: true,
    load: getPool,
    render({ layout, permanent_range: permanent, lease_range: leases, workers }, { redraw }) {
      const outside = workers.filter((it) => !isIn(permanent, it) && !isIn(leases, it));
      return [note(`The layout is ${layout}.`), element('div.ranges', {},
        permanent && map('permanent', 'Permanent', permanent, workers.filter((it) => isIn(permanent, it)), redraw),
        map('leases', 'For lease', leases, workers.filter((it) => isIn(leases, it)), redraw),
        outside.length > 0 && map('outside', 'Outside the ranges', null, outside, redraw))];
    },
  });
}
