<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/** What a change of a hold did to one stock. The figures are those afterwards. */
final readonly class JournalItem
{
    private function __construct(
        public string $name,
        public int $units,
        public int $completed,
        public int $availableChange,
        public Figures $stock,
    ) {
    }

    /** @internal */
    public static function from(CData $item): self
    {
        return new self($item->name, $item->units, $item->completed, $item->available_change, Figures::from($item->stock));
    }
}
