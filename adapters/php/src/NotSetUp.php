<?php

declare(strict_types=1);

namespace Tallymark;

/** FFI, the library or a setting is missing. The message says what to do. */
final class NotSetUp extends Failure
{
}
