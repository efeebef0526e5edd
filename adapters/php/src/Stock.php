<?php

declare(strict_types=1);

namespace Tallymark;

/** Units of one limited thing. Each call goes to the store, and all but init are refused if it is missing. */
class Stock
{
    public function __construct(private readonly Store $store, public readonly string $name)
    {
    }

    /** Creates it. With $reset, also replaces one that has nothing reserved or completed. */
    public function init(mixed $units, mixed $reset = false, ?string $requestKey = null): void
    {
        Native::call('stock_init', ...[...$this->with($units), Argument::flag($reset), $requestKey]);
    }

    public function exists(): bool
    {
        try {
            return $this->figures() !== [];
        } catch (Refused) {
            return false;
        }
    }

    /** @return array{available: int, reserved: int, completed: int, held: int, exhausted: bool} As of one moment. */
    public function figures(): array
    {
        return (array) Figures::from(Native::result('tallymark_stock', 'stock_get', $this->store->handle(), $this->name));
    }

    public function available(): int
    {
        return $this->figures()['available'];
    }

    public function reserved(): int
    {
        return $this->figures()['reserved'];
    }

    public function completed(): int
    {
        return $this->figures()['completed'];
    }

    /** Whether nothing is available, and no release can change that. */
    public function exhausted(): bool
    {
        return $this->figures()['exhausted'];
    }

    /** Gives how many were reserved: all or 0, or with $partial as many as there are. */
    public function reserve(mixed $units, mixed $partial = false, ?string $requestKey = null): int
    {
        $arguments = [...$this->with($units), Argument::flag($partial), $requestKey];
        return Native::result('uint64_t', 'stock_reserve', ...$arguments);
    }

    /** Moves units from reserved to completed, for good, and gives how many. */
    public function complete(mixed $units, ?string $requestKey = null): int
    {
        return $this->move('stock_complete', $units, $requestKey);
    }

    /** Moves units from reserved to available, and gives how many. */
    public function release(mixed $units, ?string $requestKey = null): int
    {
        return $this->move('stock_release', $units, $requestKey);
    }

    /** Adds available units, and gives how many. */
    public function restock(mixed $units, ?string $requestKey = null): int
    {
        return $this->move('stock_restock', $units, $requestKey);
    }

    /** Takes up to this many available units, and gives how many. */
    public function withdraw(mixed $units, ?string $requestKey = null): int
    {
        return Native::result('uint64_t', 'stock_withdraw', ...[...$this->with($units), $requestKey]);
    }

    /** Books a stocktake: this many units are unsold, the reserved ones included. */
    public function stocktake(mixed $units, ?string $requestKey = null): void
    {
        $this->move('stock_count', $units, $requestKey);
    }

    public function delete(?string $requestKey = null): void
    {
        Native::call('stock_delete', $this->store->handle(), $this->name, $requestKey);
    }

    private function move(string $function, mixed $units, ?string $requestKey): int
    {
        Native::call($function, ...[...$this->with($units), $requestKey]);
        return (int) $units;
    }

    /** @return list<mixed> */
    private function with(mixed $units): array
    {
        return [$this->store->handle(), $this->name, Argument::units($units)];
    }
}
