<?php

// The tests share the store of TALLYMARK_STORE. Each begins with an empty journal.

use PHPUnit\Framework\TestCase;
use Tallymark\Store;

final class JournalTest extends TestCase
{
    private Store $store;

    protected function setUp(): void
    {
        $this->store = new Store();
        $this->store->keepJournal('off');
        $this->store->keepJournal('default');
    }

    public function testListingsAndTheJournalGoOnPastAPage(): void
    {
        $names = array_map(strval(...), range(1000, 2099));
        foreach (array_chunk($names, 25) as $some) {
            $it = $this->store->transaction();
            array_map(fn ($name) => [$it->next($name, 7), $it->init($name, 2), $it->createHold($name, [$name => 1])], $some);
            $it->commit();
        }
        $this->store->hold('2050')->release();
        $this->assertSame(array_fill_keys($names, 7), iterator_to_array($this->store->counters()));
        $this->assertSame(1101, array_sum(array_column(iterator_to_array($this->store->stocks()), 'available')));
        $this->assertSame('2099', $this->store->stocks(after: '2098')->key());
        $this->assertSame($names, array_column(iterator_to_array($this->store->holds()), 'key'));
        $this->assertEquals([2050 => $this->store->hold('2050')->record()], iterator_to_array($this->store->holds('released')));
        $this->assertSame(3301, iterator_count($this->store->journal()->entries()));

        $before = memory_get_usage();
        iterator_count($this->store->journal()->entries());
        iterator_count($this->store->holds());
        $this->assertLessThan(8000, memory_get_usage() - $before);
    }

    public function testEntriesSayWhatHappened(): void
    {
        $this->store->withNote('opening')->stock('s')->init(5);
        $this->store->hold('h')->create(['s' => 2]);
        $sale = $this->store->withNote('card')->transaction('h/pay');
        $sale->completeHold('h');
        $sale->note('invoice')->nextNumber('A{N}');
        $sale->commit();
        $this->store->next('c', -3, 3);
        $this->store->deleteCounter('c');
        $journal = $this->store->journal();
        [$init, $made, $paid, $number, $step, $deleted] = iterator_to_array($journal->entries(), false);
        $this->assertSame(['stock_init', 's', 'opening', null], [$init->op, $init->name, $init->note, $init->hold]);
        $this->assertSame([5, 5, null], [$init->availableChange, $init->stock->available, $init->value]);
        $this->assertGreaterThan(new DateTime('-1 minute'), $init->time);
        $this->assertSame([-2, 2, null], [$made->items['s']->availableChange, $made->items['s']->stock->held, $made->transaction]);
        $this->assertSame(['completed', 'h/pay', 'card'], [$paid->hold->state, $paid->requestKey, $paid->note]);
        $this->assertSame(['A1', 'invoice', $paid->transaction], [$number->text, $number->note, $number->transaction]);
        $this->assertSame([-3, 0, null, null], [$step->step, $step->value, $step->moved, $deleted->value]);

        $this->assertEquals([$init, $made, $paid], $this->store->journal('s')->page()->entries);
        $lastTwo = [$step->cursor => $step, $deleted->cursor => $deleted];
        $this->assertEquals($lastTwo, iterator_to_array($journal->entries($number->cursor)));
        $this->assertEquals($lastTwo, iterator_to_array($journal->entries(last: 2)));
        $this->assertEquals([$made, $paid], $journal->page(before: $number->cursor, limit: 2)->entries);
    }

    public function testAFollowerSeesAnExpiryAndASignalEndsItsWait(): void
    {
        $this->store->stock('brief')->init(1);
        $entries = $this->store->journal('brief')->entries(last: 0, follow: true);
        $this->store->hold('brief')->create(['brief' => 1], 0.5);
        pcntl_async_signals(true);
        pcntl_signal(SIGALRM, fn () => throw new DomainException('interrupted'));
        try {
            foreach ($entries as $entry) {
                $seen[] = $entry->op;
                pcntl_alarm($entry->op === 'hold_expire' ? 1 : 0);
            }
        } catch (DomainException) {
            $seen[] = 'interrupted';
        }
        $this->assertSame(['hold_create', 'hold_expire', 'interrupted'], $seen);
        $this->assertSame([], $this->store->journal('nothing')->page(wait: 0.3)->entries);
    }

    public function testSettingsAreKeptInTheStore(): void
    {
        $this->store->setRetention('7d');
        $this->store->keepJournal(500);
        $this->assertSame(['retention' => '7d', 'journal' => '500'], (array) $this->store->settings());
        $this->store->setRetention(null);
        $this->assertNull($this->store->settings()->retention);
    }

    /** @dataProvider badCalls */
    public function testABadCallThrowsTheUsualError(string $error, Closure $call): void
    {
        $this->expectException($error);
        $call($this->store);
    }

    public static function badCalls(): array
    {
        $invalid = InvalidArgumentException::class;
        return [
            [$invalid, fn (Store $store) => $store->holds('paid')->current()],
            [$invalid, fn (Store $store) => $store->journal()->entries('17')],
            [$invalid, fn (Store $store) => $store->journal()->entries('1-00000000')],
            [$invalid, fn (Store $store) => $store->journal()->entries(last: -1)],
            [$invalid, fn (Store $store) => $store->journal("a\0b")->page()],
            [$invalid, fn (Store $store) => $store->journal()->page(limit: 0)],
            [$invalid, fn (Store $store) => $store->journal()->page(wait: -1)],
            [$invalid, fn (Store $store) => $store->keepJournal('always')],
            [$invalid, fn (Store $store) => $store->setRetention('7')],
            [TypeError::class, fn (Store $store) => $store->keepJournal(false)],
            [TypeError::class, fn (Store $store) => $store->journal()->entries(follow: 'no')],
        ];
    }
}
