// The fields of a pasted id, and who has its worker id.

import { get, Problem } from './api.js';
import { element } from './dom.js';
import { momentAndRelative, sentence } from './format.js';
import { panel } from './panel.js';
import { currentLayout, setLayout } from './place.js';
import { facts, note, warning, withCode } from './widgets.js';
import { describe, getPool } from './workers.js';

/** @import { Decoded, Pool } from './types.js' */

const PRESETS = ['idworker', 'icicle', 'twitter', 'discord', 'instagram', 'sonyflake', 'js53', 'mastodon', 'tiktok', 'tsid'];

/** @param {string} id @param {string} layout @returns {Promise<Decoded | string>} its fields, or why it is no id */
const decode = (id, layout) => get('decode', { id, layout }).catch((problem) => {
  if (problem instanceof Problem && problem.code === 'bad_request') return problem.message;
  throw problem;
});

/**
 * The pool, with its layout named as a decoded id's is.
 * @returns {Promise<Pool | null>} null while the store is down, which does not stop decoding
 */
const getOwnPool = () => Promise.all([getPool(), get('decode', { id: 0, format: 'int' })])
  .then(([pool, { layout }]) => ({ ...pool, layout }), () => null);

/** @param {Decoded} decoded @param {Pool | null} pool */
function present({ id, time, worker, sequence, format, layout, fields = {}, warnings }, pool) {
  const holder = pool?.workers.find((entry) => entry.worker === worker);
  // In another layout, the worker id is not one of this pool's.
  const owner = pool?.layout === layout ? [', now ', ...(holder ? describe(holder) : ['free'])] : [];
  const parts = Object.entries(fields).map((field) => field.join(' ')).join(', ');
  return element('div', {},
    element('div', {}, ...warnings.map(({ message }) => warning(...withCode(sentence(message))))),
    facts([
      ['Id', id],
      ['Time', time],
      ['Local time', !Number.isNaN(Date.parse(time)) && momentAndRelative(Date.parse(time))],
      ['Worker', element('span', {}, String(worker), parts && ` (${parts})`, ...owner)],
      ['Sequence', String(sequence)],
      ['Layout', pool && pool.layout !== layout ? `${layout}, which is not this server’s` : layout],
      ['Format', format],
    ]));
}

/** @param {() => void} refresh */
function layoutForm(refresh) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    setLayout(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get('layout')).trim());
    refresh();
  };
  return element('form.layout', { onsubmit },
    element('label.note', { for: 'layout' }, 'Is it from another system? Give its layout:'),
    element('input', {
      id: 'layout', name: 'layout', list: 'presets', value: currentLayout(), placeholder: 'such as twitter',
      autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false',
    }),
    element('button', {}, 'Decode'),
    element('datalist', { id: 'presets' }, ...PRESETS.map((value) => element('option', { value }))));
}

/** @param {string} pasted */
export function idPanel(pasted) {
  return panel({
    id: 'id',
    title: ['As an id'],
    isWide: true,
    load: () => Promise.all([decode(pasted, currentLayout()), getOwnPool()]),
    // A mistyped layout must not take away the field in which to correct it.
    isEmpty: ([decoded]) => typeof decoded === 'string' && !currentLayout(),
    render: ([decoded, pool], { refresh }) => [
      typeof decoded === 'string' ? note('It cannot be decoded. ', ...withCode(sentence(decoded))) : present(decoded, pool),
      layoutForm(refresh),
    ],
  });
}
