<?php

declare(strict_types=1);

/** A stock in the store of ThreadsafeCountersFile. */
class ThreadsafeFileCounter extends Tallymark\Stock
{
    public function __construct(string $name)
    {
        parent::__construct(ThreadsafeCountersFile::store(), $name);
    }
}
