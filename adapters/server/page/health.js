// What is wrong, why, and what to do about it.

import { get } from './api.js';
import { byId, element, update } from './dom.js';
import { counted, figure, moment, sentence, TIME_ZONE } from './format.js';
import { addressOf } from './place.js';
import { poll } from './poll.js';
import { link, withCode } from './widgets.js';
import { describe, freeIn, getPool } from './workers.js';

/** @import { Problem } from './api.js' */
/** @import { Child } from './dom.js' */
/** @import { Fleet, Health, Pool } from './types.js' */

/**
 * @typedef {object} Trouble
 * @property {'bad' | 'warn'} tone
 * @property {string} summary
 * @property {Child[]} reason
 * @property {string} remedy
 * @property {boolean} [isConsequence] whether any trouble of the server would explain it
 */

const MOST_CONFLICTS = 5;

/** @param {Health} health @returns {Trouble[]} */
const ofServer = ({ problems }) => problems.map(({ summary, reason, remedy }) =>
  ({ tone: 'bad', summary, reason: withCode(sentence(reason)), remedy }));

/** @param {Problem} problem @returns {Trouble} */
function ofSilence({ code, message }) {
  const reason = withCode(sentence(message));
  return code === 'forbidden'
    ? { tone: 'warn', summary: 'Your token may not read this', reason, remedy: 'use a token that may read' }
    : { tone: 'bad', summary: 'The server cannot be reached', reason,
      remedy: 'check your connection, and that `tallymark serve` is running; this page keeps trying' };
}

/** What cannot be read may hide a trouble. @param {string} what @param {Problem} problem @returns {Trouble} */
const ofUnread = (what, { message }) => ({
  tone: 'warn', summary: `the ${what} cannot be checked`, reason: withCode(sentence(message)), isConsequence: true,
  remedy: 'if this lasts, run `tallymark doctor` on the store; this page keeps trying',
});

/** @param {Pool} pool @returns {Trouble[]} */
function ofPool({ permanent_range: permanent, lease_range: leases, workers }) {
  const conflicts = workers.filter(({ state }) => state === 'conflict');
  const more = conflicts.length - MOST_CONFLICTS;
  /** @type {(Trouble | false | null)[]} */
  const troubles = [
    conflicts.length > 0 && {
      tone: 'bad',
      summary: `${counted(conflicts.length, 'worker id is', 'worker ids are')} in conflict, so ids may repeat`,
      reason: [...conflicts.slice(0, MOST_CONFLICTS).flatMap((it) => [`Worker id ${it.worker}: `, ...describe(it), '. ']),
        more > 0 && `The map of worker ids has ${figure(more)} more.`],
      remedy: 'stop all owners but one, delete their lock files of that worker id, and drop each of their claims '
        + 'with `tallymark worker retire WORKER --owner NAME`',
    },
    freeIn(leases, workers) === 0 && {
      tone: 'bad',
      summary: 'Every lease is taken',
      reason: [`No worker id from ${leases.first} to ${leases.last} is free, so a process that starts gets no ids.`],
      remedy: 'stop processes that need no lease, or restart the server with a wider `--lease-workers`',
    },
    permanent && freeIn(permanent, workers) === 0 && {
      tone: 'warn',
      summary: 'Every permanent worker id is taken',
      reason: [`No worker id from ${permanent.first} to ${permanent.last} is free for a new host or device.`],
      remedy: 'retire and free those whose owners have stopped for good, or restart the server with a wider '
        + '`--permanent-workers`',
    },
  ];
  return troubles.filter((it) => !!it);
}

/** @param {Fleet} fleet @returns {Trouble[]} */
function ofDevices({ silent, stopped, entries: [first] }) {
  const show = (/** @type {string} */ only) => element('a', { href: addressOf('devices', only) }, `Show the ${only} devices`);
  /** @type {(Trouble | false)[]} */
  const troubles = [
    stopped > 0 && {
      tone: 'warn',
      summary: `The books of ${counted(stopped, 'device')} differ, so lending has stopped`,
      reason: ['What was reported is not what the server had recorded. ', show('stopped')],
      remedy: 'compare the figures, correct the stock, and let lending go on with `tallymark device allot`',
    },
    silent > 0 && {
      tone: 'warn',
      summary: `${counted(silent, 'device is', 'devices are')} silent`,
      reason: silent === 1
        ? [link('device', first.device.serial), ' has not reported for over an hour. Its sales are not booked until it does.']
        : ['They have not reported for over an hour. Their sales are not booked until they do. ', show('silent')],
      remedy: 'check the power and the network; for a lost device, use `tallymark device write-off` and `revoke`',
    },
  ];
  return troubles.filter((it) => !!it);
}

/**
 * @param {() => void} onUnauthorized
 * @returns {{ tick: () => void, stop: () => void }}
 */
export function watchHealth(onUnauthorized) {
  /** @type {Record<'server' | 'pool' | 'devices', Trouble[] | null>} */
  const found = { server: null, pool: null, devices: null };
  let isStopped = false;

  /** @param {Partial<typeof found>} news */
  function show(news) {
    const { server, pool, devices } = Object.assign(found, news);
    if (isStopped || !server) return;
    const others = [...(pool ?? []), ...(devices ?? [])].filter((it) => !it.isConsequence || server.length === 0);
    const [troubles, isComplete] = [[...server, ...others], pool !== null && devices !== null];
    // Good news waits until everything has been checked.
    if (troubles.length === 0 && !isComplete) return;
    byId('health').ariaBusy = String(!isComplete);
    const tone = ['bad', 'warn'].find((it) => troubles.some((trouble) => trouble.tone === it)) ?? 'good';
    byId('health').className = tone;
    update(byId('verdict'), [troubles.length === 0 ? 'All is well'
      : `${counted(troubles.length, 'thing needs', 'things need')} attention`]);
    update(byId('troubles'), troubles.map(({ tone, summary, reason, remedy }) => element(`div.trouble.${tone}`, {},
      element('h3', {}, sentence(summary)),
      element('p', {}, ...reason),
      element('p', {}, element('strong', {}, 'What to do: '), ...withCode(sentence(remedy))))));
  }

  const polls = [
    poll(() => get('health'), (health) => {
      byId('updated').textContent = `Updated ${moment(Date.now())} (${TIME_ZONE})`;
      show({ server: ofServer(health) });
    }, (problem) => {
      if (problem.code !== 'unauthorized') show({ server: [ofSilence(problem)] });
      else if (!isStopped) onUnauthorized();
    }),
    poll(getPool, (pool) => show({ pool: ofPool(pool) }), (problem) => show({ pool: [ofUnread('worker ids', problem)] })),
    poll(() => get('health/devices', { limit: 1 }), (fleet) => show({ devices: ofDevices(fleet) }),
      (problem) => show({ devices: [ofUnread('devices', problem)] })),
  ];
  return { tick: () => polls.forEach((it) => it.tick()), stop: () => { isStopped = true; } };
}
