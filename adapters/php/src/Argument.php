<?php

declare(strict_types=1);

namespace Tallymark;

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
    public static function milliseconds(mixed $seconds): int
    {
        if (!is_numeric($seconds)) {
            throw new TypeError('expected seconds, not this ' . get_debug_type($seconds));
        }
        $fits = $seconds >= 0.001 && $seconds < 1e15;
        return $fits ? (int) round($seconds * 1000) : throw new InvalidArgumentException("a time to live cannot be $seconds s");
    }

    public static function flag(mixed $value): bool
    {
        $isFlag = in_array($value, [false, true, 0, 1], true);
        return $isFlag ? (bool) $value : throw new TypeError('expected true or false, not this ' . get_debug_type($value));
    }
}
