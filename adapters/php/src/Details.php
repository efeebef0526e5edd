<?php

declare(strict_types=1);

namespace Tallymark;

/**
 * What a refusal says beside its code. Each is null where it does not apply.
 *
 * @internal Its properties are public.
 */
trait Details
{
    /** Which of a transaction's operations it is about, from 0. */
    public ?int $operation = null;
    /** Which of the items it is about, from 0. */
    public ?int $item = null;
    /** The name of that item's stock. */
    public ?string $itemName = null;
    /** How many units are available, if they are too few. */
    public ?int $available = null;
    /** The number of units that the message gives: available, reserved, held or lacking. */
    public ?int $units = null;
    /** How the hold ended. */
    public ?string $state = null;
    /** The revision that the hold has, if the change named another. */
    public ?int $revision = null;
}
