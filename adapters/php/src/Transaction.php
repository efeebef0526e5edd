<?php

declare(strict_types=1);

namespace Tallymark;

use Closure;
use DateTimeInterface;
use DateTimeZone;
use FFI\CData;
use LogicException;

/** Up to 100 operations that all happen, or none. Nothing is sent until the commit. */
final class Transaction
{
    private readonly Owned $native;
    /** @var list<Pending<mixed>> */
    private array $pending = [];
    private bool $isCommitted = false;

    /** @internal */
    public function __construct(private readonly Store $store, private readonly ?string $requestKey)
    {
        $this->native = new Owned('transaction', Native::result('tallymark_transaction *', 'transaction_new'));
    }

    /**
     * Applies it, and says whether that changed anything, which a repeat does not. After an error it
     * can be called again, but after OutcomeUnknown only if it has a request key.
     */
    public function commit(): bool
    {
        [$count, $changed] = [count($this->pending), false];
        $results = Native::array('tallymark_result', $count);
        Native::call('transaction_commit', $this->store->handle(), $this->uncommitted(), $this->requestKey, $results, $count);
        $this->isCommitted = true;
        foreach ($this->pending as $at => $pending) {
            $pending->fill($results[$at]);
            $changed = $changed || $results[$at]->changed;
        }
        return $changed;
    }

    /** Gives a note to the operations that are added from now on. With null, they have the store's, if any. */
    public function note(?string $note): self
    {
        Native::call('transaction_note', $this->uncommitted(), $note);
        return $this;
    }

    /** @return Pending<int> The new value. */
    public function next(string $name, mixed $step = 1, mixed $lastUsed = null): Pending
    {
        return $this->add(self::value(...), 'counter_next', $name, Argument::integer($step), Argument::lastUsed($lastUsed));
    }

    /** @return Pending<Number> By default it is for today in UTC. */
    public function nextNumber(
        string $pattern,
        DateTimeInterface|string|null $date = null,
        DateTimeZone|string|null $timeZone = null,
    ): Pending {
        return $this->add(self::number(...), 'number_next', $pattern, ...Argument::day($date, $timeZone));
    }

    /** @return Pending<int> The counter must exist. */
    public function counter(string $name): Pending
    {
        return $this->add(self::value(...), 'counter_get', $name);
    }

    /** @return Pending<int> */
    public function setCounter(string $name, mixed $value): Pending
    {
        return $this->add(self::value(...), 'counter_set', $name, Argument::integer($value));
    }

    /** @return Pending<int> Its last value. */
    public function deleteCounter(string $name): Pending
    {
        return $this->add(self::value(...), 'counter_delete', $name);
    }

    /** @return Pending<Figures> */
    public function init(string $name, mixed $units, mixed $reset = false): Pending
    {
        return $this->add(self::figures(...), 'stock_init', $name, Argument::units($units), Argument::flag($reset));
    }

    /** @return Pending<Figures> The stock must exist. */
    public function stock(string $name): Pending
    {
        return $this->add(self::figures(...), 'stock_get', $name);
    }

    /** @return Pending<int> How many were reserved. Getting none refuses the transaction. */
    public function reserve(string $name, mixed $units, mixed $partial = false): Pending
    {
        return $this->add(self::moved(...), 'stock_reserve', $name, Argument::units($units), Argument::flag($partial));
    }

    /** @return Pending<Figures> */
    public function complete(string $name, mixed $units): Pending
    {
        return $this->add(self::figures(...), 'stock_complete', $name, Argument::units($units));
    }

    /** @return Pending<Figures> */
    public function release(string $name, mixed $units): Pending
    {
        return $this->add(self::figures(...), 'stock_release', $name, Argument::units($units));
    }

    /** @return Pending<Figures> */
    public function restock(string $name, mixed $units): Pending
    {
        return $this->add(self::figures(...), 'stock_restock', $name, Argument::units($units));
    }

    /** @return Pending<int> How many were taken. Getting none refuses the transaction. */
    public function withdraw(string $name, mixed $units): Pending
    {
        return $this->add(self::moved(...), 'stock_withdraw', $name, Argument::units($units));
    }

    /** @return Pending<Figures> */
    public function stocktake(string $name, mixed $units): Pending
    {
        return $this->add(self::figures(...), 'stock_count', $name, Argument::units($units));
    }

    /** @return Pending<Figures> Its last figures. */
    public function deleteStock(string $name): Pending
    {
        return $this->add(self::figures(...), 'stock_delete', $name);
    }

    /**
     * @param array<string, int> $items
     * @param ?float $ttl In seconds; by default it never expires.
     * @return Pending<HoldStatus>
     */
    public function createHold(string $key, array $items, mixed $ttl = null): Pending
    {
        $texts = [];
        return $this->add(self::status(...), 'hold_create', $key, ...[...Argument::items($items, $texts), Argument::ttl($ttl)]);
    }

    /** @return Pending<HoldStatus> The hold must exist. */
    public function holdStatus(string $key): Pending
    {
        return $this->add(self::status(...), 'hold_get', $key);
    }

    /**
     * @param array<string, int> $items The new totals.
     * @return Pending<HoldStatus>
     */
    public function changeHold(string $key, array $items, mixed $revision = null): Pending
    {
        $texts = [];
        $arguments = [...Argument::items($items, $texts), Argument::revision($revision)];
        return $this->add(self::status(...), 'hold_change', $key, ...$arguments);
    }

    /**
     * @param ?array<string, int> $items Completes only these units, and releases the rest.
     * @return Pending<HoldStatus>
     */
    public function completeHold(string $key, ?array $items = null): Pending
    {
        if ($items === null) {
            return $this->add(self::status(...), 'hold_complete', $key);
        }
        $texts = [];
        return $this->add(self::status(...), 'hold_complete_part', $key, ...Argument::items($items, $texts));
    }

    /**
     * @param array<string, int> $items These totals are completed so far, and the rest stay held.
     * @return Pending<HoldStatus>
     */
    public function completeHoldSoFar(string $key, array $items): Pending
    {
        $texts = [];
        return $this->add(self::status(...), 'hold_complete_so_far', $key, ...Argument::items($items, $texts));
    }

    /** @return Pending<HoldStatus> */
    public function releaseHold(string $key): Pending
    {
        return $this->add(self::status(...), 'hold_release', $key);
    }

    /** @return Pending<HoldStatus> */
    public function extendHold(string $key, mixed $ttl): Pending
    {
        return $this->add(self::status(...), 'hold_extend', $key, Argument::milliseconds($ttl));
    }

    /** A copy would add to the same operations. */
    private function __clone()
    {
    }

    private function add(Closure $read, string $operation, mixed ...$arguments): Pending
    {
        Native::call("transaction_$operation", $this->uncommitted(), ...$arguments);
        return $this->pending[] = new Pending(count($this->pending), $read);
    }

    private function uncommitted(): CData
    {
        return $this->isCommitted ? throw new LogicException('the transaction has been committed; begin another') : $this->native->pointer;
    }

    private static function value(CData $result): int
    {
        return $result->value;
    }

    private static function number(CData $result): Number
    {
        return Number::from($result->number);
    }

    private static function moved(CData $result): int
    {
        return $result->moved;
    }

    private static function figures(CData $result): Figures
    {
        return Figures::from($result->stock);
    }

    private static function status(CData $result): HoldStatus
    {
        return HoldStatus::from($result->hold, $result->revision);
    }
}
