<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/** A stock's units, as of one moment. */
final readonly class Figures
{
    private function __construct(
        public int $available,
        public int $reserved,
        public int $completed,
        /** Those of the reserved units that are in open holds. */
        public int $held,
        /** Nothing is available, and no release can change that. */
        public bool $exhausted,
    ) {
    }

    /** @internal */
    public static function from(CData $stock): self
    {
        return new self($stock->available, $stock->reserved, $stock->completed, $stock->held, $stock->exhausted);
    }
}
