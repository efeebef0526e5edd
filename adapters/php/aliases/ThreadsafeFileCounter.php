<?php

declare(strict_types=1);

require_once dirname(__DIR__) . '/autoload.php';

/** A stock in the store of ThreadsafeCountersFile. */
class ThreadsafeFileCounter extends Tallymark\Stock
{
    public function __construct(string $name)
    {
        parent::__construct(ThreadsafeCountersFile::store(), $name);
    }
}
