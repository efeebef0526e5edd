<?php

declare(strict_types=1);

namespace ProcessWire;

use Tallymark\Stock;
use Tallymark\Store;

/**
 * Counters and stock in Redis.
 *
 * @property string $address
 * @property int $port
 */
class ThreadsafeRedisCounters extends WireData implements Module, ConfigurableModule
{
    /** @return array<string, mixed> */
    public static function getModuleInfo(): array
    {
        return [
            'title' => 'Thread-safe Redis counters',
            'summary' => 'Counters and escrow stock that never repeat or oversell, in Redis, by Tallymark.',
            'version' => 10,
            'singular' => true,
            'requires' => ['PHP>=8.2', 'ProcessWire>=3.0.200'],
        ];
    }

    public function __construct()
    {
        parent::__construct();
        // With a default, counting could begin in one Redis and start again in another.
        $this->set('address', '');
        $this->set('port', 6379);
    }

    /** Counts on, from $last_used if that is further, and gives the new value. */
    public function next(string $name, mixed $step = 1, mixed $last_used = null): int
    {
        return $this->store()->next($name, $step, $last_used);
    }

    public function stock(string $name): Stock
    {
        return $this->store()->stock($name);
    }

    public function store(): Store
    {
        if (!class_exists(Store::class)) {
            throw new WireException("Install the Composer package tallymark/tallymark in the site's root folder, "
                . 'or require its autoload.php in site/config.php.');
        }
        if (trim((string) $this->address) === '') {
            throw new WireException("Give Redis's address on the settings page of ThreadsafeRedisCounters.");
        }
        return new Store(\ThreadsafeCountersRedis::url((string) $this->address, (int) $this->port));
    }

    public function getModuleConfigInputfields(InputfieldWrapper $inputfields): void
    {
        $address = $this->wire('modules')->get('InputfieldText');
        [$address->name, $address->label, $address->value] = ['address', 'Address', $this->address];
        $address->description = 'A host, or a whole redis:// URL. In another Redis, counters start again at 0.';
        $port = $this->wire('modules')->get('InputfieldInteger');
        [$port->name, $port->label, $port->value, $port->min, $port->max] = ['port', 'Port', $this->port, 1, 65535];
        $address->required = $port->required = true;

        $problems = $this->problems();
        $status = $this->wire('modules')->get('InputfieldMarkup');
        $status->label = $problems ? 'What needs fixing' : 'Status';
        $status->value = '<p>' . htmlspecialchars($problems[0] ?? 'Redis answers. Unless it has appendonly yes '
            . 'and appendfsync always, a crash can make counters repeat.') . '</p>';
        array_map($inputfields->add(...), [$address, $port, $status]);
    }

    /** @return list<string> */
    public function problems(): array
    {
        try {
            $this->store()->checkOpen();
            $this->store()->counter('tallymark');
            return [];
        } catch (\Exception $error) {
            return [$error->getMessage()];
        }
    }
}
