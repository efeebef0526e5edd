<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;
use OverflowException;

/** An id and its fields. A layout or an offset that is left out comes from its variable, or is the default. */
final class Id
{
    /** @param string $id In digits, as an id of all 64 bits does not fit an int. */
    private function __construct(
        public readonly string $id,
        public readonly DateTimeImmutable $time,
        public readonly int $worker,
        public readonly int $sequence,
    ) {
    }

    /** The next id, with no set-up. */
    public static function next(): int
    {
        static $generator = new Generator();
        return $generator->nextId();
    }

    /**
     * @param int|numeric-string $id
     * @param 'int'|'sid'|'short'|'base32' $format
     */
    public static function encode(mixed $id, string $format, ?string $layout = null, ?string $utcOffset = null): string
    {
        $id = self::parts($id, 'int', $layout, $utcOffset)->id;
        $encoded = Native::result('tallymark_text', 'encode', $id, $format, ...self::forms($layout, $utcOffset));
        return Native::text($encoded->text);
    }

    /** Reads an id in any form. With no format, the length and letters of a text tell which. */
    public static function decode(mixed $id, ?string $format = null, ?string $layout = null, ?string $utcOffset = null): self
    {
        $parts = self::parts($id, $format, $layout, $utcOffset);
        return new self(sprintf('%u', $parts->id), self::moment($parts->time_ms), $parts->worker, $parts->sequence);
    }

    /** @internal */
    public static function moment(int $unixMs): DateTimeImmutable
    {
        return new DateTimeImmutable(sprintf('@%d.%03d', intdiv($unixMs, 1000), $unixMs % 1000));
    }

    /** @internal */
    public static function optionalMoment(int $unixMs): ?DateTimeImmutable
    {
        return $unixMs === 0 ? null : self::moment($unixMs);
    }

    /** @internal */
    public static function fitted(int $id): int
    {
        return $id >= 0 ? $id : throw new OverflowException('this id does not fit an int; use nextText()');
    }

    private static function parts(mixed $id, ?string $format, ?string $layout, ?string $utcOffset): CData
    {
        [$text, $format] = is_string($id) ? [$id, $format] : [(string) Argument::integer($id), 'int'];
        return Native::result('tallymark_parts', 'decode', $text, $format, ...self::forms($layout, $utcOffset));
    }

    /** @return array{?string, ?string} */
    private static function forms(?string $layout, ?string $utcOffset): array
    {
        return [$layout ?? Settings::variable('layout'), $utcOffset ?? Settings::variable('utc_offset')];
    }
}
