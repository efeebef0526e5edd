<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/** The settings that a store keeps itself, and that every process follows. */
final readonly class StoreSettings
{
    private function __construct(
        /** How long ended holds and request keys are kept, like "7d". Null leaves that to each process. */
        public ?string $retention,
        /** What the journal keeps: "off", "default", "forever", a count, or a time like "400d". */
        public string $journal,
    ) {
    }

    /** @internal */
    public static function from(CData $settings): self
    {
        return new self(Native::text($settings->retention) ?: null, Native::text($settings->journal));
    }
}
