<?php

// The tests share the store of TALLYMARK_STORE, so each has names of its own.

use PHPUnit\Framework\TestCase;
use Tallymark\{InvalidInput, Pending, Refused, Store};

final class SalesTest extends TestCase
{
    public function testASaleTakesOneNumberHoweverOftenItIsPaid(): void
    {
        $store = new Store();
        $pay = function (string $order, ?string $key) use ($store): array {
            $sale = $store->transaction($key);
            $sale->completeHold($order);
            $invoice = $sale->nextNumber('INV-{YYYY}-{N:6}', '2026-11-30');
            return [$sale->commit(), (string) $invoice->result()];
        };
        $store->stock('tickets')->init(9);
        array_map(fn ($order) => $store->hold($order)->create(['tickets' => 1]), ['a', 'b', 'c']);
        $this->assertSame([[true, 'INV-2026-000001'], [false, 'INV-2026-000001']], [$pay('a', 'a/pay'), $pay('a', 'a/pay')]);
        $this->assertSame('already_applied', self::error(fn () => $pay('a', null))->errorCode);
        $store->hold('b')->release();
        $late = self::error(fn () => $pay('b', 'b/pay'));
        $this->assertSame(['hold_ended', 0, 'released'], [$late->errorCode, $late->operation, $late->state]);
        $this->assertSame([true, 'INV-2026-000002'], $pay('c', 'c/pay'));
    }

    public function testEveryOperationInOneTransaction(): void
    {
        $it = (new Store())->transaction();
        $counts = [$it->setCounter('c', 0), $it->next('c', 2, '010'), $it->counter('c'), $it->deleteCounter('c')];
        $stocks = [$it->init('42', 1), $it->init('42', 20, reset: true)];
        $counts[] = $it->reserve('42', 30, partial: true);
        array_push($stocks, $it->complete('42', 2), $it->release('42', 18), $it->restock('42', 3));
        $counts[] = $it->withdraw('42', 1);
        $stocks[] = $it->stocktake('42', 10);
        $holds = [$it->createHold('h', ['42' => 2], 60), $it->changeHold('h', ['42' => 4], 0), $it->extendHold('h', 600)];
        array_push($holds, $it->completeHoldSoFar('h', ['42' => 1]), $it->completeHold('h', ['42' => 3]));
        array_push($holds, $it->createHold('g', ['42' => 1]), $it->releaseHold('g'), $it->holdStatus('h'));
        array_push($stocks, $it->stock('42'), $it->deleteStock('42'));
        $this->assertInstanceOf(LogicException::class, self::error($counts[0]->result(...)));
        $this->assertTrue($it->commit());

        [$counts, $stocks, $holds] = array_map(
            fn (array $all) => array_map(fn (Pending $each) => $each->result(), $all),
            [$counts, $stocks, $holds],
        );
        $this->assertSame([0, 12, 12, 12, 20, 1], $counts);
        $this->assertSame([1, 20, 0, 18, 21, 10, 7, 7], array_column($stocks, 'available'));
        $this->assertSame([0, 1, 1, 1, 1, 0, 0, 1], array_column($holds, 'revision'));
        $this->assertSame(['open', 'completed', 'open', 'released', 'completed'], array_column(array_slice($holds, 3), 'state'));
        $this->assertGreaterThan($holds[0]->expires, $holds[2]->expires);
        $this->assertStringContainsString('has been committed', self::error($it->commit(...))->getMessage());
        $this->assertStringContainsString('has been committed', self::error(fn () => $it->next('c'))->getMessage());
    }

    public function testABasketChangesAndARefusalSaysWhatWasShort(): void
    {
        $store = new Store();
        $store->stock('seats')->init(5);
        $store->stock('parking')->init(1);
        $facts = fn (Refused $it) => [$it->operation, $it->item, $it->itemName, $it->available];
        $hold = $store->withNote('café')->hold('basket');
        $this->assertSame([null, 1, 'parking', 1], $facts(self::error(fn () => $hold->create(['seats' => 2, 'parking' => 2]))));
        $sale = $store->transaction();
        $sale->next('never');
        $reserve = $sale->reserve('seats', 6);
        $this->assertSame([$reserve->index, 0, 'seats', 5], $facts(self::error($sale->commit(...))));
        $this->assertNull($store->counter('never'));

        $hold->create(['seats' => 2]);
        $this->assertSame(1, $hold->change(['seats' => 3, 'parking' => 1], revision: '0')->revision);
        $stale = self::error(fn () => $hold->change(['seats' => 1], revision: 0));
        $this->assertSame(['stale_revision', 1, null], [$stale->errorCode, $stale->revision, $stale->available]);
        $this->assertSame([true, false], [$hold->completeSoFar(['seats' => 2]), $hold->completeSoFar(['seats' => 2])]);
        $this->assertNull($hold->record()->ended);
        $hold->release();
        $record = $hold->record();
        $this->assertSame(['basket', 'released', 1, 'café'], [$record->key, $record->state, $record->revision, $record->note]);
        $this->assertSame(['units' => 3, 'completed' => 2], $record->items['seats']);
        $this->assertTrue($record->created > new DateTime('-1 minute') && $record->ended >= $record->created);
    }

    public function testNumbersWithAPattern(): void
    {
        $store = new Store();
        $number = $store->nextNumber('{YY}/{N:2}', new DateTimeImmutable('2026-12-31T23:30-05:00'), requestKey: 'once');
        $this->assertSame(['text' => '26/01', 'value' => 1, 'date' => '2026-12-31'], (array) $number);
        $this->assertEquals($number, $store->nextNumber('{YY}/{N:2}', '2026-12-31', requestKey: 'once'));
        // These zones are 25 hours apart, so their dates always differ.
        $behind = $store->nextNumber('{N}', timeZone: 'Pacific/Pago_Pago');
        $this->assertGreaterThan($behind->date, $store->nextNumber('{N}', timeZone: new DateTimeZone('Pacific/Kiritimati'))->date);
    }

    public function testALongRunningScriptLeaksNothing(): void
    {
        $round = function (): void {
            $sale = (new Store())->withNote('x')->transaction();
            $sale->changeHold('missing', ['s' => 1], 0);
            self::error($sale->commit(...));
        };
        $round();
        $before = memory_get_usage();
        for ($turn = 0; $turn < 500; $turn++) {
            $round();
        }
        $this->assertLessThan(4000, memory_get_usage() - $before);
    }

    /** @dataProvider badCalls */
    public function testABadCallThrowsTheUsualError(string $expected, Closure $call): void
    {
        $error = self::error(fn () => $call(new Store()));
        $this->assertSame($expected, $error instanceof InvalidInput ? $error->errorCode : $error::class);
    }

    public static function badCalls(): array
    {
        $tooLong = function (Store $store): void {
            $it = $store->transaction();
            array_map(fn () => $it->next('c'), range(0, 100));
            $it->commit();
        };
        return [
            ['operation_count', fn (Store $store) => $store->transaction()->commit()],
            ['operation_count', $tooLong],
            ['number_field_count', fn (Store $store) => $store->nextNumber('{N}{N}')],
            ['unknown_time_zone', fn (Store $store) => $store->nextNumber('{N}', timeZone: 'Mars/Gale')],
            ['bad_date', fn (Store $store) => $store->transaction()->nextNumber('{N}', '30.11.2026')],
            ['bad_request', fn (Store $store) => $store->nextNumber('{N}', '2026-11-30', 'UTC')],
            ['bad_note', fn (Store $store) => $store->withNote(str_repeat('x', 201))->next('c')],
            ['nothing_to_hold', fn (Store $store) => $store->hold('h')->change(['s' => 0])],
            [InvalidArgumentException::class, fn (Store $store) => $store->hold('h')->change(['s' => 1], 2 ** 32)],
            [InvalidArgumentException::class, fn (Store $store) => $store->transaction()->restock('s', -1)],
            [TypeError::class, fn (Store $store) => $store->hold('h')->change(['s' => 1], 'order-17/add')],
            [Error::class, fn (Store $store) => clone $store->transaction()],
            [Refused::class, fn (Store $store) => $store->hold('missing')->record()],
        ];
    }

    private static function error(Closure $call): Throwable
    {
        try {
            $call();
        } catch (Throwable $error) {
            return $error;
        }
        self::fail('nothing was thrown');
    }
}
