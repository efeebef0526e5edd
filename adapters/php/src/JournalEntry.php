<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeImmutable;
use FFI\CData;

/** One change or expiry. What does not apply to it is null. */
final readonly class JournalEntry
{
    private function __construct(
        /** Reading after it gives the next entry. */
        public string $cursor,
        public DateTimeImmutable $time,
        /** The operation's name, such as "stock_restock", or "hold_expire". */
        public string $op,
        /** The counter, the stock, the hold's key or the device's serial. A number has its counter's. */
        public string $name,
        public ?int $step,
        /** The counter afterwards, unless it was deleted. */
        public ?int $value,
        /** The number that was given out, or what happened to a device, in words. */
        public ?string $text,
        public ?int $moved,
        public ?int $availableChange,
        /** The stock afterwards, unless it was deleted. */
        public ?Figures $stock,
        public ?HoldStatus $hold,
        /** @var array<string, JournalItem> By the name of the stock. Empty unless the entry is a hold's. */
        public array $items,
        public ?string $requestKey,
        /** The same for all the entries of one transaction. */
        public ?int $transaction,
        public ?string $tokenName,
        public ?string $note,
    ) {
    }

    /** @internal */
    public static function from(CData $entry): self
    {
        $isOfStock = str_starts_with($entry->op, 'stock_');
        return new self(
            $entry->cursor,
            Id::moment($entry->time_ms),
            $entry->op,
            $entry->name,
            $entry->step ?: null,
            $entry->value === null ? null : $entry->value[0],
            $entry->text,
            $isOfStock ? $entry->moved : null,
            $isOfStock ? $entry->available_change : null,
            $entry->stock === null ? null : Figures::from($entry->stock[0]),
            $entry->hold === null ? null : HoldStatus::from($entry->hold[0], $entry->revision),
            array_column(Native::map($entry->items, $entry->item_count, JournalItem::from(...)), null, 'name'),
            $entry->request_key,
            $entry->transaction ?: null,
            $entry->token_name,
            $entry->note,
        );
    }
}
