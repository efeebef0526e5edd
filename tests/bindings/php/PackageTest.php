<?php

// Without strict_types, as most callers are.

use PHPUnit\Framework\TestCase;
use Tallymark\{Failure, Generator, Id, NotSetUp, Refused, Store};

final class PackageTest extends TestCase
{
    public function testIdsRiseAndDecodeInEveryForm(): void
    {
        $ids = new Generator(worker: 7, utcOffset: '+08:00');
        $numbers = [$ids->nextId(), (new Generator(worker: 7, utcOffset: '+08:00'))->nextId()];
        foreach (['int', 'sid', 'short', 'base32'] as $format) {
            $decoded = Id::decode($text = $ids->nextText($format), utcOffset: '+08:00');
            $this->assertSame([7, $text], [$decoded->worker, Id::encode($decoded->id, $format, utcOffset: '+08:00')]);
            $this->assertGreaterThan(max($numbers), $numbers[] = (int) $decoded->id);
        }
        $tweet = Id::decode(1050118621198921728, layout: 'twitter');
        $this->assertSame(['2018-10-10T20:19:24.211+00:00', 347], [$tweet->time->format(DATE_RFC3339_EXTENDED), $tweet->worker]);
        $this->assertSame('18446744073709551615', Id::decode('18446744073709551615', 'int', 'discord')->id);
    }

    public function testDecodeReadsWhatPeoplePasteAndWarns(): void
    {
        $tweet = Id::decode('https://x.com/someone/status/1567881733600600065?s=20');
        $this->assertSame(['2022-09-08T14:25:09.781+00:00', []], [$tweet->time->format(DATE_RFC3339_EXTENDED), $tweet->warnings]);
        $this->assertSame('9223372036854775809', Id::decode(-9223372036854775807, layout: 'discord')->id);
        $this->assertSame(['zeroed'], array_keys(Id::decode('1294030472427830000', layout: 'twitter')->warnings));
        $split = Id::decode('1278735254782615552', layout: 'time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657');
        $this->assertSame(['datacenter' => 11, 'worker' => 2], $split->fields);
        $this->assertGreaterThan(0, (new Generator(worker: 11, spread: 8))->nextId());
        $url = fn (string $address) => ThreadsafeCountersRedis::url($address, 6379);
        $this->assertSame(['unix:///run/a%20b.sock', 'VALKEY://db'], [$url('/run/a b.sock'), $url('VALKEY://db')]);
    }

    public function testAnIdOf64BitsIsNeverNegative(): void
    {
        $ids = new Generator(layout: 'time=41,worker=11,sequence=12,tick=1ms,epoch=1980-01-01', worker: 1);
        $this->assertSame(20, strlen($ids->nextText()));
        $this->expectException(OverflowException::class);
        $ids->nextId();
    }

    public function testThereIsNoDefaultPlace(): void
    {
        $this->expectException(NotSetUp::class);
        ThreadsafeCountersFile::next('c');
    }

    /**
     * @testWith ["File"]
     *           ["Redis"]
     */
    public function testTheNamesOfThreadSafeCounters(string $kind): void
    {
        ThreadsafeCountersFile::configure('counters');
        ThreadsafeCountersRedis::configure('127.0.0.1', (int) getenv('REDIS_PORT'));
        $next = ["ThreadsafeCounters$kind", 'next'];
        $this->assertSame([1, 6, 101, 102, -1], [$next('c'), $next('c', 5), $next('c', 1, 100), $next('c', 1, 0), $next('../d', -1, 0)]);
        $this->assertSame([1, 43, 44], [$next('p', 1, false), $next('p', 1, '000042'), $next('p', 1, '000')]);

        $stock = new ("Threadsafe{$kind}Counter")('tickets');
        $this->assertFalse($stock->exists());
        $stock->init(1);
        $stock->init(100, true);
        $partial = ThreadsafeCountersBase::ALLOW_PARTIAL_XFER;
        $this->assertSame([5, 0, 95], [$stock->reserve(5), $stock->reserve(96), $stock->reserve(96, $partial)]);
        $this->assertSame([60, 30, 2, 32], [$stock->complete(60), $stock->release(30), $stock->restock(2), $stock->withdraw(50)]);
        $this->assertSame([0, 10, 60, false], [$stock->available(), $stock->reserved(), $stock->completed(), $stock->exhausted()]);
        $stock->stocktake(13);
        $this->assertSame(3, $stock->withdraw(50));
        $stock->complete(10);
        $this->assertTrue($stock->exhausted());
        $this->assertSame('stock_in_use', self::refusal(fn () => $stock->init(100, true)));
        $stock->delete();
        $this->assertSame('no_stock', self::refusal($stock->available(...)));
    }

    public function testHoldsAndRequestKeys(): void
    {
        foreach (['sqlite:shop.db', 'redis://127.0.0.1:' . getenv('REDIS_PORT')] as $url) {
            $store = new Store($url, retention: '1h');
            $store->stock('42')->init(5);
            [$paid, $declined] = [$store->hold('paid'), $store->hold('declined')];
            $this->assertSame([null, true, false], [$paid->state(), $paid->create(['42' => 3], 60), $paid->create(['42' => 3])]);
            $this->assertSame('too_few_available', self::refusal(fn () => $declined->create(['42' => 3])));
            $before = $paid->expires();
            $this->assertTrue($paid->extend(600) && $paid->expires() > $before);
            $this->assertSame([true, false], [$paid->complete(['42' => 1]), $paid->complete(['42' => 1])]);
            $this->assertSame(['completed', [42 => ['units' => 3, 'completed' => 1]]], [$paid->state(), $paid->items()]);
            $this->assertTrue($declined->create(['42' => 3]) && $declined->expires() === null && $declined->release());
            $this->assertSame('hold_ended', self::refusal(fn () => $declined->create(['42' => 3])));

            $store->setCounter('k', PHP_INT_MAX - 1);
            $this->assertSame([PHP_INT_MAX, PHP_INT_MAX], [$store->next('k', requestKey: 'once'), $store->next('k', requestKey: 'once')]);
            $store->deleteCounter('k');
            $this->assertNull($store->counter('k'));
        }
    }

    public function testAnotherSystemsAbsolutePathIsRelativeHere(): void
    {
        $this->assertSame(getcwd() . '/C:/counters', Tallymark\Settings::absolute('C:/counters'));
    }

    public function testALongRunningScriptLeaksNothing(): void
    {
        $round = function (): void {
            $store = new Store('sqlite:leaks.db');
            Id::decode((new Generator(worker: 9))->nextText());
            $store->counter('c');
            self::refusal(fn () => $store->hold('h')->create(['missing' => '1']));
        };
        $round();
        $before = memory_get_usage();
        for ($turn = 0; $turn < 2000; $turn++) {
            $round();
        }
        $this->assertLessThan(8000, memory_get_usage() - $before);
    }

    /** @dataProvider badCalls */
    public function testABadCallThrowsTheUsualError(string $error, Closure $call): void
    {
        $this->expectException($error);
        $call(new Store('sqlite:bad.db'));
    }

    public static function badCalls(): array
    {
        $invalid = InvalidArgumentException::class;
        return [
            [$invalid, fn (Store $store) => $store->next('')],
            [$invalid, fn (Store $store) => $store->next("a\0b")],
            [$invalid, fn (Store $store) => $store->next("\xFF")],
            [$invalid, fn (Store $store) => $store->next('c', 0)],
            [$invalid, fn (Store $store) => $store->stock('s')->reserve(-1)],
            [$invalid, fn (Store $store) => $store->hold('h')->create(["s\0" => 1])],
            [$invalid, fn (Store $store) => $store->hold('h')->create(['s' => 1], 0)],
            [$invalid, fn (Store $store) => $store->hold('h')->create(['s' => 1], NAN)],
            [$invalid, fn (Store $store) => $store->hold('h')->complete([])],
            [$invalid, fn () => new Store('ftp://x')],
            [$invalid, fn () => new Store('file:~www/counters')],
            [TypeError::class, fn (Store $store) => $store->hold('h')->create(['s' => 1], true)],
            [$invalid, fn () => new Generator(worker: -1)],
            [$invalid, fn () => new Generator(clockPolicy: 'wait')],
            [TypeError::class, fn (Store $store) => $store->next('c', 1, '0x2A')],
            [$invalid, fn () => Id::decode('1.49347E+14')],
            [$invalid, fn () => ThreadsafeCountersRedis::configure('db/0?prefix=x')],
            [TypeError::class, fn (Store $store) => $store->hold('h')->create(['s' => true])],
            [TypeError::class, fn (Store $store) => $store->stock('s')->reserve(5, 'order-17')],
            [TypeError::class, fn (Store $store) => $store->stock('s')->init(5, 'order-17')],
            [TypeError::class, fn (Store $store) => $store->setCounter('c', false)],
            [TypeError::class, fn () => new Generator(worker: false)],
            [TypeError::class, fn () => Id::decode(1234567890123456789.0)],
            [TypeError::class, fn (Store $store) => $store->next('c', 1.5)],
            [Failure::class, fn () => (new Store('file:files'))->hold('h')->state()],
        ];
    }

    private static function refusal(Closure $call): ?string
    {
        try {
            $call();
            return null;
        } catch (Refused $refusal) {
            return $refusal->errorCode;
        }
    }
}
