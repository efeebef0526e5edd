<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeInterface;
use DateTimeZone;
use FFI\CData;
use InvalidArgumentException;
use TypeError;

/**
 * For a caller without strict_types, PHP would turn false into 0, 2.9 into 2, and a request key in the
 * wrong place into true. So numbers and flags are declared mixed, and checked here.
 *
 * @internal
 */
final class Argument
{
    /** An int, or its digits, as a form or a database gives them. */
    public static function integer(mixed $value): int
    {
        $isWhole = is_int($value) || (is_string($value) && (string) (int) $value === $value);
        return $isWhole ? (int) $value : throw new TypeError('expected an int, not this ' . get_debug_type($value));
    }

    /** The same, but the digits may have leading zeros, as those of a page's name or an invoice often do. */
    public static function padded(mixed $value): int
    {
        return self::integer(is_string($value) ? preg_replace('/^(-?)0+(?=\d)/', '$1', $value) : $value);
    }

    public static function optionalInteger(mixed $value): ?int
    {
        return $value === null ? null : self::integer($value);
    }

    /** A negative number would reach C as a huge one. */
    public static function units(mixed $value): int
    {
        return self::integer($value) >= 0 ? (int) $value : throw new InvalidArgumentException("units cannot be $value");
    }

    /** A time to live, from a number of seconds or its digits. */
    public static function milliseconds(mixed $seconds, string $what = 'a time to live'): int
    {
        if (!is_numeric($seconds)) {
            throw new TypeError('expected seconds, not this ' . get_debug_type($seconds));
        }
        $fits = $seconds >= 0.001 && $seconds < 1e15;
        return $fits ? (int) round($seconds * 1000) : throw new InvalidArgumentException("$what cannot be $seconds s");
    }

    /** A time to wait, which may be 0. */
    public static function wait(mixed $seconds): int
    {
        return is_numeric($seconds) && $seconds >= 0 && $seconds < 0.001 ? 0 : self::milliseconds($seconds, 'a wait');
    }

    /** @return int UINT64_MAX for null, which is for ever. */
    public static function ttl(mixed $seconds): int
    {
        return $seconds === null ? -1 : self::milliseconds($seconds);
    }

    public static function lastUsed(mixed $value): ?CData
    {
        // PDO gives false where there is no row.
        return Native::optional('int64_t', $value === null || $value === false ? null : self::padded($value));
    }

    /** C would cut off the high bits, and compare the rest. */
    public static function revision(mixed $value): ?CData
    {
        $revision = self::optionalInteger($value);
        $fits = $revision === null || ($revision >= 0 && $revision <= 0xFFFFFFFF);
        return $fits ? Native::optional('uint32_t', $revision) : throw new InvalidArgumentException("a revision cannot be $value");
    }

    /**
     * @param array<array-key, mixed> $items
     * @param list<CData> $texts As in Native::structs.
     * @return array{CData, int}
     */
    public static function items(array $items, array &$texts): array
    {
        $rows = [];
        foreach ($items as $name => $units) {
            // PHP turns a key like "42" into an int.
            $rows[] = ['name' => (string) $name, 'units' => self::units($units)];
        }
        return [Native::structs('tallymark_item', $rows, $texts), count($rows)];
    }

    /** @return array{?string, ?string} */
    public static function day(DateTimeInterface|string|null $date, DateTimeZone|string|null $timeZone): array
    {
        return [
            $date instanceof DateTimeInterface ? $date->format('Y-m-d') : $date,
            $timeZone instanceof DateTimeZone ? $timeZone->getName() : $timeZone,
        ];
    }

    public static function flag(mixed $value): bool
    {
        $isFlag = in_array($value, [false, true, 0, 1], true);
        return $isFlag ? (bool) $value : throw new TypeError('expected true or false, not this ' . get_debug_type($value));
    }
}
