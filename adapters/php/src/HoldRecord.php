<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;

/** All that a store knows of a hold. One from before the store's upgrade lacks its times. */
final readonly class HoldRecord
{
    private function __construct(
        public string $key,
        /** @var 'open'|'completed'|'released'|'expired' */
        public string $state,
        /** Null unless it is open and has a time to live. */
        public ?DateTimeImmutable $expires,
        /** How often its items have been changed. */
        public int $revision,
        /** @var array<string, array{units: int, completed: int}> */
        public array $items,
        public ?DateTimeImmutable $created,
        public ?DateTimeImmutable $ended,
        public ?string $note,
    ) {
    }

    /** @internal */
    public static function from(CData $record): self
    {
        [$status, $items] = [HoldStatus::from($record->hold, $record->revision), []];
        for ($at = 0; $at < $record->item_count; $at++) {
            $item = $record->items[$at];
            $items[Native::text($item->name)] = ['units' => $item->units, 'completed' => $item->completed];
        }
        return new self(
            $record->key,
            $status->state,
            $status->expires,
            $status->revision,
            $items,
            Id::optionalMoment($record->created_ms),
            Id::optionalMoment($record->ended_ms),
            $record->note,
        );
    }
}
