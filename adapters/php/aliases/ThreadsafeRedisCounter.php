<?php

declare(strict_types=1);

require_once dirname(__DIR__) . '/autoload.php';

/** A stock in the store of ThreadsafeCountersRedis. */
class ThreadsafeRedisCounter extends Tallymark\Stock
{
    public function __construct(string $name)
    {
        parent::__construct(ThreadsafeCountersRedis::store(), $name);
    }
}
