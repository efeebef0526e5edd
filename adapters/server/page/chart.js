// A stock's level over time, as steps.

import { element } from './dom.js';
import { explorer } from './explorer.js';
import { figure, moment } from './format.js';

/** @import { Child } from './dom.js' */

/** @typedef {{ timeMs: number, available: number, reserved: number }} Point */

/** The picture is stretched to its box, so the labels are outside it. */
const SIDE = 1000;
/** The last level runs on to the edge, so that it can be seen. */
const TIME_WIDTH = 970;

/** The least round number that is at least `value`, and has a whole half. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const tops = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((step) => Math.round(step * power));
  return tops.find((top) => top >= Math.max(value, 1) && top % 2 === 0) ?? value;
}

/**
 * @param {Point[]} points at least one, oldest first
 * @param {number} picked an index, or -1
 * @param {Child[]} caption
 * @param {(index: number) => void} pick
 */
export function chart(points, picked, caption, pick) {
  // A clock that was set back must not make the line run backwards.
  let endMs = 0;
  const times = points.map(({ timeMs }) => (endMs = Math.max(endMs, timeMs)));
  const xs = times.map((time) => (TIME_WIDTH * (time - times[0])) / Math.max(endMs - times[0], 1));
  const top = roundUp(Math.max(...points.flatMap((it) => [it.available, it.reserved])));
  const y = (/** @type {number} */ units) => (SIDE * (1 - units / top)).toFixed(1);
  const steps = (/** @type {'available' | 'reserved'} */ part) =>
    `M0 ${y(points[0][part])}${points.map((it, at) => `H${xs[at].toFixed(1)}V${y(it[part])}`).join('')}H${SIDE}`;

  const picture = element('svg', { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    element('path.grid', { d: [0, SIDE / 2, SIDE].map((at) => `M0 ${at}H${SIDE}`).join('') }),
    element('path.area', { d: `${steps('available')}V${SIDE}H0Z` }),
    element('path.line.reserved', { d: steps('reserved') }),
    element('path.line.available', { d: steps('available') }),
    picked >= 0 && element('path.rule', { d: `M${xs[picked]} 0V${SIDE}` }),
    picked >= 0 && element('path.dot', { d: `M${xs[picked]} ${y(points[picked].available)}h0` }));

  return element('div.chart', {}, explorer({
    label: 'The level after each change',
    count: points.length,
    picked,
    caption,
    pick,
    pointAt({ clientX }, { left, width }) {
      const distances = xs.map((x) => Math.abs(x - (SIDE * (clientX - left)) / width));
      return distances.lastIndexOf(Math.min(...distances));
    },
  }, element('div', {},
    element('div.plot', {}, picture, element('div.levels', {},
      ...[top, top / 2].map((units) => element('span.number', {}, figure(units))))),
    element('div.times', {}, element('span', {}, moment(times[0])), element('span', {}, moment(endMs))))));
}
