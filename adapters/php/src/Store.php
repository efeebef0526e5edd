<?php

declare(strict_types=1);

namespace Tallymark;

use FFI\CData;

/**
 * Counters, stock and holds. Those with equal settings share one connection, which lasts as long as the
 * process does. A change with a request key is applied at most once, in a store that has holds.
 */
final class Store
{
    /** Why a store can be suspended, the gravest first. */
    private const REASONS = ['moved', 'rolled_back', 'importing', 'restored'];

    private readonly CData $handle;

    /**
     * @param ?string $url sqlite:FILE, file:DIR, redis://HOST or http://HOST:PORT; by default TALLYMARK_STORE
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

    /** Counts on, from $lastUsed if that is further, and gives the new value. */
    public function next(string $name, mixed $step = 1, mixed $lastUsed = null, ?string $requestKey = null): int
    {
        [$step, $used] = [Argument::integer($step), null];
        // PDO gives false where there is no row.
        if ($lastUsed !== null && $lastUsed !== false) {
            $used = Native::array('int64_t', 1);
            $used[0] = Argument::padded($lastUsed);
        }
        return Native::result('int64_t', 'counter_next', $this->handle, $name, $step, $used, $requestKey);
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

    /** @return array{suspended: bool, reasons: list<string>} */
    private static function statusFrom(int $bits): array
    {
        $isSet = fn (string $reason): bool => ($bits & Native::constant('REASON_' . strtoupper($reason))) !== 0;
        return ['suspended' => $bits !== 0, 'reasons' => array_values(array_filter(self::REASONS, $isSet))];
    }
}
