<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;

/**
 * A reservation under the caller's key, which ends exactly once. Each call goes to the store. A call that
 * gives a bool gives false if it was a repeat: of all the calls that complete a hold, one gets true.
 */
final class Hold
{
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
        return $this->apply('hold_create', ...[...Argument::items($items, $texts), Argument::ttl($ttl), $requestKey]);
    }

    /**
     * Gives it exactly these items, or is refused and leaves it what it had.
     *
     * @param array<string, int> $items
     * @param ?int $revision The change is refused if the hold has another.
     * @return HoldStatus With the revision that the next change can name.
     */
    public function change(array $items, mixed $revision = null, ?string $requestKey = null): HoldStatus
    {
        [$texts, $hold] = [[], Native::array('tallymark_hold', 1)];
        $arguments = [...Argument::items($items, $texts), Argument::revision($revision), $requestKey, $hold];
        $revision = Native::result('uint32_t', 'hold_change', $this->store->handle(), $this->key, ...$arguments);
        return HoldStatus::from($hold[0], $revision);
    }

    /** @param ?array<string, int> $items Completes only these units, and releases the rest. */
    public function complete(?array $items = null, ?string $requestKey = null): bool
    {
        $texts = [];
        return $items === null
            ? $this->apply('hold_complete', $requestKey)
            : $this->apply('hold_complete_part', ...[...Argument::items($items, $texts), $requestKey]);
    }

    /** @param array<string, int> $items These totals are completed so far, and the rest stay held. */
    public function completeSoFar(array $items, ?string $requestKey = null): bool
    {
        $texts = [];
        return $this->apply('hold_complete_so_far', ...[...Argument::items($items, $texts), $requestKey]);
    }

    public function release(?string $requestKey = null): bool
    {
        return $this->apply('hold_release', $requestKey);
    }

    /** @param float $ttl Makes it last at least this many seconds from now. */
    public function extend(mixed $ttl, ?string $requestKey = null): bool
    {
        return $this->apply('hold_extend', Argument::milliseconds($ttl), $requestKey);
    }

    /** Its state, revision, items, times and note, as of one moment. Refused if there is no such hold. */
    public function record(): HoldRecord
    {
        return Native::read('hold_record', HoldRecord::from(...), 'hold_read', $this->store->handle(), $this->key);
    }

    /** @return 'open'|'completed'|'released'|'expired'|null Null if there is no such hold. */
    public function state(): ?string
    {
        try {
            return $this->record()->state;
        } catch (Refused) {
            return null;
        }
    }

    /** Null unless it is open and has a time to live. */
    public function expires(): ?DateTimeImmutable
    {
        return $this->record()->expires;
    }

    /** @return array<string, array{units: int, completed: int}> */
    public function items(): array
    {
        return $this->record()->items;
    }

    private function apply(string $function, mixed ...$arguments): bool
    {
        return Native::result('tallymark_hold', $function, $this->store->handle(), $this->key, ...$arguments)->changed;
    }
}
