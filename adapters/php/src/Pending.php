<?php

declare(strict_types=1);

namespace Tallymark;

use Closure;
use FFI\CData;
use LogicException;

/**
 * What one operation of a transaction gives, once that is committed.
 *
 * @template T
 */
final class Pending
{
    /** @var ?T */
    private mixed $result = null;

    /**
     * @internal
     * @param int $index Its place in the transaction, as in a refusal's $operation.
     * @param Closure(CData): T $read
     */
    public function __construct(public readonly int $index, private readonly Closure $read)
    {
    }

    /** @return T */
    public function result(): mixed
    {
        return $this->result ?? throw new LogicException('the transaction has not been committed, so it has no results');
    }

    /** @internal */
    public function fill(CData $result): void
    {
        $this->result = ($this->read)($result);
    }
}
