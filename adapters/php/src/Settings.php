<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;
use InvalidArgumentException;

/**
 * Gets the library's shared handle for some settings.
 *
 * @internal
 */
final class Settings
{
    /** @var array<string, CData> */
    private static array $handles = [];

    /** Under FastCGI, PHP has variables that C cannot see. */
    public static function variable(string $name): ?string
    {
        $value = getenv('TALLYMARK_' . strtoupper($name));
        return $value === false || $value === '' ? null : $value;
    }

    /** @param array<string, bool|int|string|null> $settings One that is null comes from its variable. */
    public static function handle(
        string $kind,
        #[\SensitiveParameter] array $settings,
        #[\SensitiveParameter] ?string ...$leading,
    ): CData {
        [$rows, $texts] = [[], []];
        foreach ($settings as $name => $value) {
            $value = is_bool($value) ? (int) $value : ($value ?? self::variable($name));
            if ($value !== null) {
                $value = str_ends_with($name, '_dir') ? self::absolute((string) $value) : (string) $value;
                $rows[] = ['name' => $name, 'value' => $value];
            }
        }
        return self::$handles[serialize([$kind, $leading, $rows])] ??= Native::result(
            "const tallymark_$kind *",
            "{$kind}_shared",
            ...[...$leading, Native::structs('tallymark_setting', $rows, $texts), count($rows)],
        );
    }

    /** A handle outlives the working folder, which on a web server is each script's own. */
    public static function absolute(string $path): string
    {
        $absolute = PHP_OS_FAMILY === 'Windows' ? '#^([/\\\\]{2}|[A-Za-z]:[/\\\\])#' : '#^/#';
        if ($path === '' || preg_match($absolute, $path) === 1) {
            return $path;
        }
        if ($path[0] === '~') {
            throw new InvalidArgumentException("nothing expands the ~ in $path; give an absolute path");
        }
        if (PHP_SAPI !== 'cli') {
            throw new InvalidArgumentException("on a web server, $path would differ from script to script; give an absolute path");
        }
        return getcwd() . DIRECTORY_SEPARATOR . $path;
    }
}
