<?php

declare(strict_types=1);

class ThreadsafeCountersFile extends ThreadsafeCountersBase
{
    protected const SCHEME = 'file:';

    /** Names the folder for this request, for counters and for ThreadsafeFileCounter. */
    public static function configure(string $folder): void
    {
        self::$urls[self::SCHEME] = self::SCHEME . $folder;
    }
}
