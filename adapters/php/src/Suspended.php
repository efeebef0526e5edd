<?php

declare(strict_types=1);

namespace Tallymark;

/**
 * The store may have forgotten something, so it takes only repairs until it is resumed. Nothing changed.
 * The code is "rolled_back" if it has lost changes, and otherwise "suspended".
 */
final class Suspended extends Failure
{
}
