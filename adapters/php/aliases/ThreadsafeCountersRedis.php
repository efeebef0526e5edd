<?php

declare(strict_types=1);

require_once dirname(__DIR__) . '/autoload.php';

class ThreadsafeCountersRedis extends ThreadsafeCountersBase
{
    protected const SCHEME = 'redis';
    protected const MODULE = 'ThreadsafeRedisCounters';

    /**
     * Names the Redis for this request, for counters and for ThreadsafeRedisCounter.
     *
     * @param string $address A host, the path of a Unix socket, or a whole redis:// URL, which then has its own port.
     */
    public static function configure(#[SensitiveParameter] string $address, int $port = 6379): void
    {
        self::$urls[self::SCHEME] = self::url($address, $port);
    }

    /** @internal */
    public static function url(#[SensitiveParameter] string $address, int $port): string
    {
        $address = trim($address);
        return match (true) {
            self::isOwn($address) => $address,
            str_starts_with($address, '/') => 'unix://' . strtr(rawurlencode($address), ['%2F' => '/']),
            filter_var($address, FILTER_VALIDATE_IP, FILTER_FLAG_IPV6) !== false => "redis://[$address]:$port",
            preg_match('/^[\w.-]+$/', $address) === 1 => "redis://$address:$port",
            default => throw new InvalidArgumentException('the address is a host with no port, the path of a socket, or a redis:// URL'),
        };
    }

    protected static function isOwn(#[SensitiveParameter] string $url): bool
    {
        return preg_match('#^((redis|valkey)s?(\+\w+)?|unix)://#i', $url) === 1;
    }
}
