<?php

declare(strict_types=1);

namespace ProcessWire;

use Tallymark\Stock;
use Tallymark\Store;

/** Counters and stock in site/assets/counters. Uninstalling leaves them there. */
class ThreadsafeFileCounters extends WireData implements Module, ConfigurableModule
{
    private const DENY_ALL = "<IfModule mod_authz_core.c>\nRequire all denied\n</IfModule>\n"
        . "<IfModule !mod_authz_core.c>\nDeny from all\n</IfModule>\n";
    /** The settings page asks the web server for this file, to see whether it gives such files out. */
    private const PROBE = 'probe.txt';
    private const PROBE_TEXT = 'This folder must be closed to the web.';

    private ?Store $store = null;

    /** @return array<string, mixed> */
    public static function getModuleInfo(): array
    {
        return [
            'title' => 'Thread-safe file counters',
            'summary' => 'Counters and escrow stock that never repeat or oversell, in files, by Tallymark.',
            'version' => 10,
            'singular' => true,
            'requires' => ['PHP>=8.2', 'ProcessWire>=3.0.200'],
        ];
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
        $this->store ?? $this->closeToTheWeb();
        return $this->store ??= new Store('file:' . $this->folder());
    }

    public function getModuleConfigInputfields(InputfieldWrapper $inputfields): void
    {
        $problems = $this->problems();
        $lines = $problems ?: ["All is well. The counters are in {$this->folder()}, which is closed to the web."];
        $field = $this->wire('modules')->get('InputfieldMarkup');
        $field->label = $problems ? 'What needs fixing' : 'Status';
        $field->value = implode(array_map(fn (string $line): string => '<p>' . htmlspecialchars($line) . '</p>', $lines));
        $inputfields->add($field);
    }

    /** @return list<string> Each with its remedy. */
    public function problems(): array
    {
        [$problems, $folder] = [[], $this->folder()];
        try {
            $this->closeToTheWeb();
            $files = array_map(fn (string $name): string => "$folder/$name", array_diff(scandir($folder) ?: [], ['..', '.htaccess', self::PROBE]));
            foreach (array_slice(array_filter($files, fn (string $file): bool => !is_writable($file)), 0, 5) as $file) {
                $problems[] = "PHP's user cannot write $file. Give it that right, and run cron jobs as that user.";
            }
            array_push($problems, ...$this->exposure());
        } catch (WireException $error) {
            return [$error->getMessage()];
        }
        try {
            $this->store()->checkOpen();
            $this->store()->counter('tallymark');
        } catch (\Exception $error) {
            $problems[] = $error->getMessage();
        }
        return $problems;
    }

    private function folder(): string
    {
        return $this->wire('config')->paths->assets . 'counters';
    }

    private function closeToTheWeb(): void
    {
        $folder = $this->folder();
        $isClosed = is_dir($folder) || @mkdir($folder) || is_dir($folder);
        foreach (['.htaccess' => self::DENY_ALL, self::PROBE => self::PROBE_TEXT] as $name => $text) {
            $isClosed = $isClosed && (is_file("$folder/$name") || @file_put_contents("$folder/$name", $text));
        }
        if (!$isClosed) {
            throw new WireException("PHP's user cannot write the folder $folder. Create it, and give it that right.");
        }
    }

    /** @return list<string> */
    private function exposure(): array
    {
        $urls = $this->wire('config')->urls;
        $http = $this->wire(new WireHttp());
        $http->setTimeout(3);
        $probe = $urls->httpAssets . 'counters/' . self::PROBE;
        return match (true) {
            $http->get($probe) === self::PROBE_TEXT => ["Anyone can read the counters, as the web server ignores "
                . ".htaccess. For nginx, add: location ^~ {$urls->assets}counters/ { deny all; }"],
            !$http->getHttpCode() => ["The site did not answer its own request. Check that $probe is refused."],
            default => [],
        };
    }
}
