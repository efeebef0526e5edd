<?php

declare(strict_types=1);

namespace Tallymark;

/** The rules refused, and nothing changed. */
final class Refused extends Failure
{
    use Details;
}
