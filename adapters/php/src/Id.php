<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;
use OverflowException;

/** An id and its fields. A layout or an offset that is left out comes from its variable, or is the default. */
final class Id
{
    /**
     * @param string $id In digits, as an id of all 64 bits does not fit an int.
     * @param array<string, int> $fields The parts of the worker id by name, if the layout's text splits it.
     * @param array<string, string> $warnings Why this may not be the id that was meant: a message for each code.
     */
    private function __construct(
        public readonly string $id,
        public readonly DateTimeImmutable $time,
        public readonly int $worker,
        public readonly int $sequence,
        public readonly array $fields,
        public readonly array $warnings,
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
        $id = self::read('tallymark_parts', 'decode', $id, 'int', $layout, $utcOffset)->id;
        $encoded = Native::result('tallymark_text', 'encode', $id, $format, ...self::forms($layout, $utcOffset));
        return Native::text($encoded->text);
    }

    /** Reads an id in any form, or from a link or a mention. With no format, the length and letters of a text tell its form. */
    public static function decode(mixed $id, ?string $format = null, ?string $layout = null, ?string $utcOffset = null): self
    {
        $read = self::read('tallymark_examined', 'examine', $id, $format, $layout, $utcOffset);
        [$parts, $fields, $warnings] = [$read->parts, [], []];
        for ($at = 0; $at < $read->field_count; $at++) {
            $fields[Native::text($read->fields[$at]->name)] = $read->fields[$at]->value;
        }
        for ($at = 0; $at < $read->warning_count; $at++) {
            $warnings[Native::text($read->warnings[$at]->code)] = Native::text($read->warnings[$at]->message);
        }
        $time = self::moment($parts->time_ms);
        return new self(sprintf('%u', $parts->id), $time, $parts->worker, $parts->sequence, $fields, $warnings);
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

    private static function read(string $type, string $function, mixed $id, ?string $format, ?string $layout, ?string $utcOffset): CData
    {
        [$text, $format] = is_string($id) ? [$id, $format] : [(string) Argument::integer($id), 'int'];
        return Native::result($type, $function, $text, $format, ...self::forms($layout, $utcOffset));
    }

    /** @return array{?string, ?string} */
    private static function forms(?string $layout, ?string $utcOffset): array
    {
        return [$layout ?? Settings::variable('layout'), $utcOffset ?? Settings::variable('utc_offset')];
    }
}
