<?php

declare(strict_types=1);

namespace Tallymark;

/** The store is busy or out of reach. Nothing changed, and a later call may succeed. */
final class Unavailable extends Failure
{
}
