<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;

/**
 * A reservation under the caller's key, which ends exactly once. Each call goes to the store. A change
 * gives false if it was a repeat: of all the calls that complete a hold, one gets true.
 */
final class Hold
{
    private const STATES = ['open', 'completed', 'released', 'expired'];
    /** UINT64_MAX. */
    private const FOREVER = -1;
    private const MOST_ITEMS = 1000;

    public function __construct(private readonly Store $store, public readonly string $key)
    {
    }

    /**
     * Reserves all of the items, or is refused. So is a repeat, if the hold was released or has expired.
     *
     * @param array<string, int> $items Units, by the name of their stock.
     * @param ?float $ttl In seconds; by default it never expires.
     */
    public function create(array $items, mixed $ttl = null, ?string $requestKey = null): bool
    {
        $texts = [];
        $ttlMs = $ttl === null ? self::FOREVER : Argument::milliseconds($ttl);
        return $this->change('hold_create', self::itemsFor($items, $texts), count($items), $ttlMs, $requestKey);
    }

    /** @param ?array<string, int> $items Completes only these units, and releases the rest. */
    public function complete(?array $items = null, ?string $requestKey = null): bool
    {
        $texts = [];
        return $items === null
            ? $this->change('hold_complete', $requestKey)
            : $this->change('hold_complete_part', self::itemsFor($items, $texts), count($items), $requestKey);
    }

    public function release(?string $requestKey = null): bool
    {
        return $this->change('hold_release', $requestKey);
    }

    /** @param float $ttl Makes it last at least this many seconds from now. */
    public function extend(mixed $ttl, ?string $requestKey = null): bool
    {
        return $this->change('hold_extend', Argument::milliseconds($ttl), $requestKey);
    }

    /** @return 'open'|'completed'|'released'|'expired'|null Null if there is no such hold. */
    public function state(): ?string
    {
        try {
            $hold = $this->read();
            return self::STATES[$hold[0]->state];
        } catch (Refused) {
            return null;
        }
    }

    /** Null unless it is open and has a time to live. */
    public function expires(): ?DateTimeImmutable
    {
        $hold = $this->read();
        return $hold[0]->expires_ms === 0 ? null : Id::moment($hold[0]->expires_ms);
    }

    /** @return array<string, array{units: int, completed: int}> */
    public function items(): array
    {
        [$held, $count, $items] = [Native::array('tallymark_held_item', self::MOST_ITEMS), Native::array('size_t', 1), []];
        Native::call('hold_get', $this->store->handle(), $this->key, null, $held, self::MOST_ITEMS, $count);
        for ($at = 0; $at < $count[0]; $at++) {
            $items[Native::text($held[$at]->name)] = ['units' => $held[$at]->units, 'completed' => $held[$at]->completed];
        }
        return $items;
    }

    private function read(): CData
    {
        $hold = Native::array('tallymark_hold', 1);
        Native::call('hold_get', $this->store->handle(), $this->key, $hold, null, 0, null);
        return $hold;
    }

    private function change(string $function, mixed ...$arguments): bool
    {
        return Native::result('tallymark_hold', $function, $this->store->handle(), $this->key, ...$arguments)->changed;
    }

    /**
     * @param array<array-key, mixed> $items
     * @param list<CData> $texts
     */
    private static function itemsFor(array $items, array &$texts): CData
    {
        $rows = [];
        foreach ($items as $name => $units) {
            // PHP turns a key like "42" into an int.
            $rows[] = ['name' => (string) $name, 'units' => Argument::units($units)];
        }
        return Native::structs('tallymark_item', $rows, $texts);
    }
}
