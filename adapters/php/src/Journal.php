<?php

declare(strict_types=1);

namespace Tallymark;

use InvalidArgumentException;

/** A store's changes and expiries, oldest first. A stock's include those of the holds on it. */
final class Journal
{
    /** PHP runs its signal handlers only between calls to the library. */
    private const LONGEST_WAIT_MS = 200;

    /** @internal */
    public function __construct(private readonly Store $store, public readonly ?string $name)
    {
    }

    /**
     * All entries, those after a cursor, or the $last few. With $follow it never ends, and waits for new
     * ones; a $last of 0 gives only those.
     *
     * @return \Generator<string, JournalEntry> By cursor.
     */
    public function entries(?string $after = null, mixed $last = null, mixed $follow = false): \Generator
    {
        [$last, $follow] = [Argument::optionalInteger($last), Argument::flag($follow)];
        // Not in the generator, which would take its start only when it is first asked.
        $page = $this->page($after, limit: $last === null ? 1000 : ($last ?: 1), latest: $last !== null);
        return $this->goOn($last === 0 ? [] : $page->entries, $page, $follow);
    }

    /**
     * Up to 10,000 entries: the oldest that match, or with $latest or $before the latest.
     *
     * @param float $wait If there are none, how many seconds to wait for one.
     */
    public function page(
        ?string $after = null,
        ?string $before = null,
        mixed $limit = 1000,
        mixed $latest = false,
        mixed $wait = 0,
    ): JournalPage {
        [$limit, $latest] = [Argument::integer($limit), Argument::flag($latest)];
        if ($limit < 1) {
            throw new InvalidArgumentException("a page cannot have $limit entries");
        }
        $query = ['after' => $after, 'before' => $before, 'name' => $this->name, 'limit' => $limit, 'latest' => $latest];
        $deadlineMs = self::nowMs() + Argument::wait($wait);
        do {
            [$texts, $query['wait_ms']] = [[], max(0, min($deadlineMs - self::nowMs(), self::LONGEST_WAIT_MS))];
            $native = Native::structs('tallymark_journal_query', [$query], $texts);
            $page = Native::read('journal_page', JournalPage::from(...), 'journal_read', $this->store->handle(), $native);
            [$query['after'], $query['latest']] = [$page->next, false];
        } while ($page->entries === [] && $before === null && self::nowMs() < $deadlineMs);
        return $page;
    }

    /** @param list<JournalEntry> $entries */
    private function goOn(array $entries, JournalPage $page, bool $follow): \Generator
    {
        while (true) {
            foreach ($entries as $entry) {
                yield $entry->cursor => $entry;
            }
            if (!$follow && $page->next === $page->end) {
                return;
            }
            $page = $this->page($page->next, wait: $follow ? 60 : 0);
            $entries = $page->entries;
        }
    }

    private static function nowMs(): int
    {
        return intdiv(hrtime(true), 1_000_000);
    }
}
