<?php

declare(strict_types=1);

namespace Tallymark;

use FFI;
use FFI\CData;
use InvalidArgumentException;

/**
 * The C library. Its handles are its shared ones, which outlive a request.
 *
 * @internal
 */
final class Native
{
    private static ?FFI $library = null;
    /** @var array<string, FFI\CType> One that is parsed anew for each call can leak. */
    private static array $types = [];

    /** Calls a function by its name without `tallymark_`, and throws unless it succeeds. */
    public static function call(string $function, #[\SensitiveParameter] mixed ...$arguments): void
    {
        $library = self::library();
        foreach ($arguments as $argument) {
            if (is_string($argument)) {
                self::checkText($argument);
            }
        }
        $status = $library->{"tallymark_$function"}(...$arguments);
        if ($status === $library->TALLYMARK_OK) {
            return;
        }
        [$message, $code] = [$library->tallymark_last_error(), $library->tallymark_last_code()];
        throw match ($status) {
            $library->TALLYMARK_INVALID_INPUT => self::detailed(new InvalidInput($message, $code)),
            $library->TALLYMARK_REFUSED, $library->TALLYMARK_NOT_FOUND => self::detailed(new Refused($message, $code)),
            $library->TALLYMARK_UNAVAILABLE => new Unavailable($message, $code),
            $library->TALLYMARK_OUTCOME_UNKNOWN => new OutcomeUnknown($message, $code),
            $library->TALLYMARK_SUSPENDED, $library->TALLYMARK_ROLLED_BACK => new Suspended($message, $code),
            default => new Failure($message, $code),
        };
    }

    /** The same for a function whose last argument is where its result goes. */
    public static function result(string $type, string $function, #[\SensitiveParameter] mixed ...$arguments): mixed
    {
        $place = self::array($type, 1);
        self::call($function, ...[...$arguments, $place]);
        // A struct or a pointer would go on referring to the array.
        return $place[0] instanceof CData ? clone $place[0] : $place[0];
    }

    /**
     * The same for a result that the library owns. It is freed once `$read` has copied from it.
     *
     * @template T
     * @param callable(CData): T $read
     * @return T
     */
    public static function read(string $type, callable $read, string $function, mixed ...$arguments): mixed
    {
        $result = self::result("const tallymark_$type *", $function, ...$arguments);
        try {
            return $read($result[0]);
        } finally {
            self::free($type, $result);
        }
    }

    public static function free(string $type, CData $pointer): void
    {
        self::library()->{"tallymark_{$type}_free"}($pointer);
    }

    /**
     * @template T
     * @param callable(CData): T $read
     * @return list<T>
     */
    public static function map(?CData $first, int $count, callable $read): array
    {
        for ($at = 0, $values = []; $at < $count; $at++) {
            $values[] = $read($first[$at]);
        }
        return $values;
    }

    /** A pointer to a copy of the number, or NULL. */
    public static function optional(string $type, ?int $number): ?CData
    {
        if ($number === null) {
            return null;
        }
        $place = self::array($type, 1);
        $place[0] = $number;
        return $place;
    }

    /** Zeroed, and never NULL, even if it is empty. */
    public static function array(string $type, int $count): CData
    {
        $array = $type . '[' . max($count, 1) . ']';
        return self::library()->new(self::$types[$array] ??= self::library()->type($array));
    }

    /**
     * An array of structs, from the values of their fields.
     *
     * @param list<array<string, bool|int|string|null>> $rows
     * @param list<CData> $texts Keeps the strings that it points to; hold on to it during the call.
     */
    public static function structs(string $type, #[\SensitiveParameter] array $rows, array &$texts): CData
    {
        $structs = self::array($type, count($rows));
        foreach ($rows as $at => $row) {
            foreach ($row as $field => $value) {
                if (is_string($value)) {
                    self::checkText($value);
                    $texts[] = $text = self::array('char', strlen($value) + 1);
                    FFI::memcpy($text, $value, strlen($value));
                    $value = self::library()->cast('char *', FFI::addr($text));
                }
                $structs[$at]->$field = $value;
            }
        }
        return $structs;
    }

    /** A value of an enum, by its name without `TALLYMARK_`. */
    public static function constant(string $name): int
    {
        return self::library()->{"TALLYMARK_$name"};
    }

    public static function text(CData $characters): string
    {
        return FFI::string($characters);
    }

    private static function detailed(Refused|InvalidInput $error): Refused|InvalidInput
    {
        $library = self::library();
        foreach (['operation', 'item', 'units', 'revision'] as $name) {
            $number = $library->{"tallymark_last_$name"}();
            $error->$name = $number < 0 ? null : $number;
        }
        $error->available = $error->errorCode === 'too_few_available' ? $error->units : null;
        [$error->itemName, $error->state] = [$library->tallymark_last_item_name(), $library->tallymark_last_state()];
        return $error;
    }

    private static function checkText(#[\SensitiveParameter] string $text): void
    {
        // C would take it for the end, and use another name.
        if (str_contains($text, "\0")) {
            throw new InvalidArgumentException('text cannot hold a zero byte');
        }
    }

    private static function library(): FFI
    {
        return self::$library ??= self::load();
    }

    private static function load(): FFI
    {
        if (!extension_loaded('ffi')) {
            throw new NotSetUp("Tallymark needs PHP's FFI extension: add extension=ffi to php.ini");
        }
        $name = ['Darwin' => 'libtallymark_c.dylib', 'Windows' => 'tallymark_c.dll'][PHP_OS_FAMILY] ?? 'libtallymark_c.so';
        $path = getenv('TALLYMARK_LIBRARY') ?: $name;
        try {
            return FFI::cdef((string) file_get_contents(__DIR__ . '/tallymark.h'), $path);
        } catch (FFI\Exception $error) {
            $preload = dirname(__DIR__) . '/preload.php';
            throw new NotSetUp(str_contains($error->getMessage(), 'ffi.enable')
                ? "PHP does not let Tallymark use FFI: in php.ini, set ffi.enable=true, or ffi.enable=preload "
                    . "and opcache.preload=$preload, and restart PHP"
                : "Tallymark cannot load $path: install it, or set TALLYMARK_LIBRARY to its path "
                    . "({$error->getMessage()})");
        }
    }
}
