<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;

/** A hold after an operation. */
final readonly class HoldStatus
{
    private function __construct(
        /** @var 'open'|'completed'|'released'|'expired' */
        public string $state,
        /** Null unless it is open and has a time to live. */
        public ?DateTimeImmutable $expires,
        /** How often its items have been changed. */
        public int $revision,
    ) {
    }

    /** @internal */
    public static function from(CData $hold, int $revision): self
    {
        $state = ['open', 'completed', 'released', 'expired'][$hold->state];
        return new self($state, Id::optionalMoment($hold->expires_ms), $revision);
    }
}
