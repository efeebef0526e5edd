<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/**
 * Frees a handle when the last object that uses it is gone.
 *
 * @internal
 */
final class Owned
{
    public function __construct(private readonly string $type, public readonly CData $pointer)
    {
    }

    public function __destruct()
    {
        Native::free($this->type, $this->pointer);
    }
}
