// The fields of a pasted id, and who has its worker id.

import { get, Problem } from './api.js';
import { element } from './dom.js';
import { momentAndRelative, sentence } from './format.js';
import { panel } from './panel.js';
import { facts, note, warning, withCode } from './widgets.js';
import { describe, getPool } from './workers.js';

/** @import { Decoded } from './types.js' */

/** @param {string} pasted @returns {Promise<Decoded | string>} its fields, or why it is no id */
const decode = (pasted) => get('decode', { id: pasted }).catch((problem) => {
  if (problem instanceof Problem && problem.code === 'bad_request') return problem.message;
  throw problem;
});

/** @param {string} pasted */
export function idPanel(pasted) {
  return panel({
    id: 'id',
    title: ['As an id'],
    isWide: true,
    // An id can be decoded while the store is down, and by a token that may not read the pool.
    load: () => Promise.all([decode(pasted), getPool().catch(() => null)]),
    isEmpty: ([decoded]) => typeof decoded === 'string',
    render([decoded, pool]) {
      if (typeof decoded === 'string') return [note('It cannot be decoded. ', ...withCode(sentence(decoded)))];
      const { id, time, worker, sequence, format, could_be: other, fields = {}, warnings = [] } = decoded;
      const holder = pool?.workers.find((entry) => entry.worker === worker);
      return [
        element('div', {}, ...warnings.map(({ message }) => warning(...withCode(sentence(message))))),
        facts([
          ['Id', id],
          ['Time', time],
          ['Local time', !Number.isNaN(Date.parse(time)) && momentAndRelative(Date.parse(time))],
          ['Worker', element('span', {}, String(worker), pool && ', now ', ...(holder ? describe(holder) : [pool && 'free']))],
          ['Its parts', Object.entries(fields).map((field) => field.join(' ')).join(', ')],
          ['Sequence', String(sequence)],
          ['Read as', other ? `${format}; it could also be ${other}` : format],
        ]),
      ];
    },
  });
}
