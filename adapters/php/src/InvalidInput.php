<?php

declare(strict_types=1);

namespace Tallymark;

/** An InvalidArgumentException with a code, such as "trimmed_cursor". Nothing changed. */
final class InvalidInput extends \InvalidArgumentException
{
    use Details;

    public function __construct(string $message, public readonly string $errorCode = 'bad_request')
    {
        parent::__construct($message);
    }
}
