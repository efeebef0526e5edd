// Keeps one reading from the server fresh.

/** @import { Problem } from './api.js' */

/** A reading rests this many times as long as it took, so that a large store is not kept busy. */
const REST_FACTOR = 8;
const LONGEST_REST_MS = 30_000;

/**
 * @typedef {object} Poll
 * @property {() => Promise<void>} refresh reads now, and disregards any reading that is under way
 * @property {() => void} tick reads if that is due
 */

/**
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T) => void} onData
 * @param {(problem: Problem) => void} onProblem
 * @returns {Poll}
 */
export function poll(load, onData, onProblem) {
  let latest = 0;
  let dueAt = 0;

  async function refresh() {
    const turn = ++latest;
    const started = performance.now();
    dueAt = Infinity;
    const finish = await load().then((data) => () => {
      const now = performance.now();
      dueAt = now + Math.min(REST_FACTOR * (now - started), LONGEST_REST_MS);
      onData(data);
    }, (problem) => () => {
      dueAt = 0;
      onProblem(problem);
    });
    if (turn === latest) finish();
  }

  return { refresh, tick: () => void (performance.now() >= dueAt && refresh()) };
}
