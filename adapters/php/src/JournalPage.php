<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/** Entries of the journal, oldest first. */
final readonly class JournalPage
{
    private function __construct(
        /** @var list<JournalEntry> */
        public array $entries,
        /** The $after of the next page. It equals $end once there is nothing more to read. */
        public string $next,
        /** The cursor just before the oldest entry that is kept. */
        public string $start,
        /** The cursor of the latest entry. */
        public string $end,
    ) {
    }

    /** @internal */
    public static function from(CData $page): self
    {
        $entries = Native::map($page->entries, $page->count, JournalEntry::from(...));
        return new self($entries, $page->next, $page->start, $page->end);
    }
}
