<?php

declare(strict_types=1);

namespace Tallymark;

use DateTimeInterface;
use DateTimeZone;
use FFI\CData;

/**
 * Counters, stock and holds. Those with equal settings share one connection, which lasts as long as the
 * process does. A change with a request key is applied at most once, in a store that has holds.
 */
final class Store
{
    /** Why a store can be suspended, the gravest first. */
    private const REASONS = ['moved', 'rolled_back', 'importing', 'restored'];
    private const PAGE_LEN = 1000;

    private CData $handle;
    /** Only a handle with a note is this object's own. */
    private ?Owned $owned = null;

    /**
     * @param ?string $url sqlite:FILE, file:DIR, postgres://HOST/DATABASE, redis://HOST or http://HOST:PORT;
     *     by default TALLYMARK_STORE
     * @param ?string $retention Like "48h".
     */
    public function __construct(
        #[\SensitiveParameter] ?string $url = null,
        #[\SensitiveParameter] ?string $token = null,
        ?string $retention = null,
    ) {
        // The default store is each user's own, and cron would count apart from the web server.
        $url ??= Settings::variable('store') ?? throw new NotSetUp('name a store, or set TALLYMARK_STORE');
        if (preg_match('/^(file|sqlite):(?!:memory:)(.+)$/s', $url, $parts) === 1) {
            $url = "$parts[1]:" . Settings::absolute($parts[2]);
        }
        $this->handle = Settings::handle('store', ['token' => $token, 'retention' => $retention], $url);
    }

    /** The same store, whose changes carry a note of up to 200 bytes. A hold keeps the one it is created with. */
    public function withNote(string $note): self
    {
        $noted = clone $this;
        $noted->handle = Native::result('tallymark_store *', 'store_with_note', $this->handle, $note);
        $noted->owned = new Owned('store', $noted->handle);
        return $noted;
    }

    /** Counts on, from $lastUsed if that is further, and gives the new value. */
    public function next(string $name, mixed $step = 1, mixed $lastUsed = null, ?string $requestKey = null): int
    {
        $arguments = [$name, Argument::integer($step), Argument::lastUsed($lastUsed), $requestKey];
        return Native::result('int64_t', 'counter_next', $this->handle, ...$arguments);
    }

    /**
     * The next number of a pattern such as "INV-{YYYY}-{N:6}", by default for today in UTC. Only numbers that
     * are taken in the transaction of their sale are free of gaps.
     */
    public function nextNumber(
        string $pattern,
        DateTimeInterface|string|null $date = null,
        DateTimeZone|string|null $timeZone = null,
        ?string $requestKey = null,
    ): Number {
        $arguments = [$pattern, ...Argument::day($date, $timeZone), $requestKey];
        return Number::from(Native::result('tallymark_number', 'number_next', $this->handle, ...$arguments));
    }

    public function counter(string $name): ?int
    {
        try {
            return Native::result('int64_t', 'counter_get', $this->handle, $name);
        } catch (Refused) {
            return null;
        }
    }

    /** Setting it back makes it repeat values. */
    public function setCounter(string $name, mixed $value, ?string $requestKey = null): void
    {
        Native::call('counter_set', $this->handle, $name, Argument::integer($value), $requestKey);
    }

    public function deleteCounter(string $name, ?string $requestKey = null): void
    {
        Native::call('counter_delete', $this->handle, $name, $requestKey);
    }

    /** The stock of this name, whether or not it exists yet. */
    public function stock(string $name): Stock
    {
        return new Stock($this, $name);
    }

    /** The hold with this key, whether or not it exists yet. */
    public function hold(string $key): Hold
    {
        return new Hold($this, $key);
    }

    /** Begins a transaction. A repeat under its request key gets the first results. */
    public function transaction(?string $requestKey = null): Transaction
    {
        return new Transaction($this, $requestKey);
    }

    /** @return \Generator<string, int> Each counter's value, in the byte order of the names. */
    public function counters(string $after = ''): \Generator
    {
        return $this->listing('counter', fn (CData $it) => [$it->name, $it->value], $after);
    }

    /** @return \Generator<string, Figures> Each stock's figures, in the byte order of the names. */
    public function stocks(string $after = ''): \Generator
    {
        return $this->listing('stock', fn (CData $it) => [$it->name, Figures::from($it->stock)], $after);
    }

    /**
     * @param 'open'|'completed'|'released'|'expired'|null $state
     * @return \Generator<string, HoldRecord> Each hold that is open or has lately ended, by its key.
     */
    public function holds(?string $state = null, string $after = ''): \Generator
    {
        return $this->listing('hold', fn (CData $it) => [$it->key, HoldRecord::from($it)], $after, $state);
    }

    /** The journal: all of it, or the entries of one counter, stock or hold. */
    public function journal(?string $name = null): Journal
    {
        return new Journal($this, $name);
    }

    public function settings(): StoreSettings
    {
        return StoreSettings::from(Native::result('tallymark_store_settings', 'store_get_settings', $this->handle));
    }

    /** @param ?string $retention How long every process keeps ended holds and request keys, like "7d". Null leaves it to each. */
    public function setRetention(?string $retention): void
    {
        Native::call('store_set_retention', $this->handle, $retention);
    }

    /** @param int|string $keep A count of entries, a time like "400d", "forever", "default", or "off", which removes them. */
    public function keepJournal(mixed $keep): void
    {
        Native::call('store_keep_journal', $this->handle, is_string($keep) ? $keep : (string) Argument::integer($keep));
    }

    /** @return array{suspended: bool, reasons: list<string>} The gravest reason comes first. */
    public function status(): array
    {
        return self::statusFrom(Native::result('uint32_t', 'store_status', $this->handle));
    }

    /** Throws Suspended, with the reasons and the remedy, if the store is suspended. */
    public function checkOpen(): void
    {
        Native::call('store_check_open', $this->handle);
    }

    /**
     * Lifts every suspension. Set the counters and stock right first, or what the store has forgotten is
     * given out again. A store that has moved is refused without $force.
     *
     * @return array{suspended: bool, reasons: list<string>} The status that it had.
     */
    public function resume(mixed $force = false): array
    {
        return self::statusFrom(Native::result('uint32_t', 'store_resume', $this->handle, Argument::flag($force)));
    }

    /** Brings the store to the newest format, which older releases refuse, and says whether that changed it. */
    public function upgrade(): bool
    {
        return Native::result('bool', 'store_upgrade', $this->handle);
    }

    /** @internal */
    public function handle(): CData
    {
        return $this->handle;
    }

    /** @param callable(CData): array{string, mixed} $pair */
    private function listing(string $kind, callable $pair, ?string $after, ?string ...$filter): \Generator
    {
        $read = fn (CData $page) => [Native::map($page->entries, $page->count, $pair), $page->next];
        while ($after !== null) {
            $arguments = [$this->handle, ...$filter, $after, self::PAGE_LEN];
            [$pairs, $after] = Native::read("{$kind}_page", $read, "{$kind}_list", ...$arguments);
            foreach ($pairs as [$name, $value]) {
                yield $name => $value;
            }
        }
    }

    /** @return array{suspended: bool, reasons: list<string>} */
    private static function statusFrom(int $bits): array
    {
        $isSet = fn (string $reason): bool => ($bits & Native::constant('REASON_' . strtoupper($reason))) !== 0;
        return ['suspended' => $bits !== 0, 'reasons' => array_values(array_filter(self::REASONS, $isSet))];
    }
}
