<?php

declare(strict_types=1);

use Tallymark\NotSetUp;
use Tallymark\Settings;
use Tallymark\Store;

/** The names of Thread-Safe Counters. */
abstract class ThreadsafeCountersBase
{
    /** For reserve: take as many as there are. */
    public const ALLOW_PARTIAL_XFER = true;

    /** What a URL of this kind of store begins with. */
    protected const SCHEME = '';

    /** @var array<string, string> By scheme. */
    protected static array $urls = [];

    /** Counts on, from $last_used if that is further, and gives the new value. */
    public static function next(string $name, mixed $step = 1, mixed $last_used = null): int
    {
        return static::store()->next($name, $step, $last_used);
    }

    /** The store that was configured, or else TALLYMARK_STORE if it is of this kind. */
    public static function store(): Store
    {
        $url = self::$urls[static::SCHEME] ?? Settings::variable('store') ?? '';
        if (static::SCHEME === '' || !str_starts_with($url, static::SCHEME)) {
            // Any default would be another place for cron than for the web server, and values would repeat.
            throw new NotSetUp('call ' . static::class . '::configure() first, or set TALLYMARK_STORE to a URL '
                . 'that begins with ' . static::SCHEME);
        }
        return new Store($url);
    }
}
