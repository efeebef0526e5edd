<?php

declare(strict_types=1);

namespace Tallymark;

/** The change may or may not have been applied. With a request key, it is safe to repeat. */
final class OutcomeUnknown extends Failure
{
}
