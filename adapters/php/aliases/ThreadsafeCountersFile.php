<?php

declare(strict_types=1);

require_once dirname(__DIR__) . '/autoload.php';

class ThreadsafeCountersFile extends ThreadsafeCountersBase
{
    protected const SCHEME = 'file:';
    protected const MODULE = 'ThreadsafeFileCounters';

    /** Names the folder for this request, for counters and for ThreadsafeFileCounter. */
    public static function configure(string $folder): void
    {
        self::$urls[self::SCHEME] = self::SCHEME . $folder;
    }
}
