<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/** A pattern that is filled in. As a string it is its text. */
final readonly class Number implements \Stringable
{
    private function __construct(
        public string $text,
        /** The counter's value. */
        public int $value,
        /** Like "2026-11-30". */
        public string $date,
    ) {
    }

    /** @internal */
    public static function from(CData $number): self
    {
        return new self(Native::text($number->text), $number->value, Native::text($number->date));
    }

    public function __toString(): string
    {
        return $this->text;
    }
}
