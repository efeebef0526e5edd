<?php

declare(strict_types=1);

use Tallymark\NotSetUp;
use Tallymark\Settings;
use Tallymark\Store;

require_once dirname(__DIR__) . '/autoload.php';

/** The names of Thread-Safe Counters. */
abstract class ThreadsafeCountersBase
{
    /** For reserve: take as many as there are. */
    public const ALLOW_PARTIAL_XFER = true;

    /** What a URL of this kind of store begins with. */
    protected const SCHEME = '';

    /** The ProcessWire module that has this kind of store. */
    protected const MODULE = '';

    /** @var array<string, string> By scheme. */
    protected static array $urls = [];

    /** Counts on, from $last_used if that is further, and gives the new value. */
    public static function next(string $name, mixed $step = 1, mixed $last_used = null): int
    {
        return static::store()->next($name, $step, $last_used);
    }

    /** The store that was configured; else TALLYMARK_STORE, if it is of this kind; else the site's module's. */
    public static function store(): Store
    {
        $url = self::$urls[static::SCHEME] ?? Settings::variable('store') ?? '';
        if (static::isOwn($url)) {
            return new Store($url);
        }
        $modules = function_exists('ProcessWire\wire') ? ProcessWire\wire('modules') : null;
        // Asking for a module that is not installed would install it.
        if (static::MODULE !== '' && $modules?->isInstalled(static::MODULE)) {
            return $modules->get(static::MODULE)->store();
        }
        // Any default would be another place for cron than for the web server, and values would repeat.
        throw new NotSetUp(($modules ? 'install the module ' . static::MODULE . ', ' : '') . 'call ' . static::class
            . '::configure() first, or set TALLYMARK_STORE to a URL that begins with ' . static::SCHEME);
    }

    /** Whether the URL is of this kind of store. */
    protected static function isOwn(#[SensitiveParameter] string $url): bool
    {
        return static::SCHEME !== '' && str_starts_with($url, static::SCHEME);
    }
}
