<?php

declare(strict_types=1);

namespace Tallymark;

/** A call failed. A bad argument is an InvalidArgumentException or a TypeError instead. */
class Failure extends \RuntimeException
{
    /** @param string $errorCode Never changes, unlike the message. The codes are those of the HTTP API. */
    final public function __construct(string $message, public readonly string $errorCode = 'failed')
    {
        parent::__construct($message);
    }
}
