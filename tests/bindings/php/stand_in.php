<?php

// Not ProcessWire: a stand-in with only what the two modules use of it.

declare(strict_types=1);

namespace ProcessWire;

interface Module
{
}

interface ConfigurableModule
{
}

class WireException extends \Exception
{
}

#[\AllowDynamicProperties]
class WireData
{
    public static object $config;

    public function __construct()
    {
    }

    public function set(string $name, mixed $value): void
    {
        $this->$name = $value;
    }

    public function wire(string|object $what): object
    {
        return is_object($what) ? $what : wire($what);
    }
}

class Modules
{
    /** @var array<string, Module> */
    public static array $installed = [];

    public function isInstalled(string $name): bool
    {
        return isset(self::$installed[$name]);
    }

    public function get(string $name): object
    {
        return self::$installed[$name] ?? (object) ['type' => $name];
    }
}

function wire(string $name): object
{
    return $name === 'config' ? WireData::$config : new Modules();
}

class InputfieldWrapper
{
    public array $fields = [];

    public function add(object $field): void
    {
        $this->fields[] = $field;
    }
}

class WireHttp
{
    private int $code = 0;

    public function setTimeout(int $seconds): void
    {
    }

    public function get(string $url): string|false
    {
        $body = @file_get_contents($url);
        $this->code = (int) substr($http_response_header[0] ?? '', 9);
        return $body;
    }

    public function getHttpCode(): int
    {
        return $this->code;
    }
}
