// The parts of the server's JSON that the page reads. Only the type checker loads this file.

/**
 * @typedef {{ available: number, reserved: number, completed: number, held: number }} Figures
 * @typedef {Figures & { name: string }} Stock
 * @typedef {{ name: string, value: string }} Counter
 * @typedef {{ name: string, units: number, completed: number }} HoldItem
 * @typedef {{ state: string, due_ms: number | null }} HoldStatus
 * @typedef {HoldStatus & { key: string, items: HoldItem[], created_ms?: number, ended_ms?: number,
 *   note?: string }} Hold
 */

/**
 * @template T
 * @typedef {{ entries: T[], next: string | null }} Page
 */

/**
 * @typedef {object} JournalEntry
 * @property {string} cursor
 * @property {number} time_ms
 * @property {string} op
 * @property {string} name
 * @property {string} [step]
 * @property {string} [value]
 * @property {string} [text]
 * @property {number} [moved]
 * @property {number} [available_change]
 * @property {Figures} [stock]
 * @property {HoldStatus} [hold]
 * @property {(HoldItem & { available_change: number, stock: Figures })[]} [items]
 * @property {string} [key]
 * @property {string} [transaction]
 * @property {string} [token]
 * @property {string} [note]
 */

/**
 * @typedef {{ first: number, last: number }} Range
 * @typedef {{ worker: number, state: string, retired: boolean, owners: { kind: string, name: string }[] }} Worker
 * @typedef {{ layout: string, permanent_range: Range | null, lease_range: Range, workers: Worker[] }} Pool
 * @typedef {{ id: string, time: string, worker: number, sequence: number, format: string,
 *   layout: string, fields?: Record<string, number>, warnings: { message: string }[] }} Decoded
 * @typedef {{ ready: boolean, problems: { summary: string, reason: string, remedy: string }[] }} Health
 */

/**
 * @typedef {{ name: string, level: number, out: number, sold: number, returned: number, shortfall: number,
 *   surplus: number }} DeviceStock
 * @typedef {{ name: string, granted: number, sold: number, returned: number, written_off_sold: number | null }} Loan
 * @typedef {{ id: string, last_report_ms: number, written_off: boolean, loans: Loan[] }} Incarnation
 * @typedef {{ serial: string, revoked: boolean, stopped: boolean, books_differ: boolean, remedy?: string,
 *   added_ms: number, last_report_ms: number | null, stocks: DeviceStock[], incarnations: Incarnation[] }} Device
 * @typedef {{ silent: boolean, device: Device }} DeviceHealth
 * @typedef {Page<DeviceHealth>
 *   & { now_ms: number, total: number, silent: number, differing: number, stopped: number }} Fleet
 */

export {};
