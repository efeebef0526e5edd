<?php

// The ProcessWire modules, on a stand-in for the CMS and with the real library.

declare(strict_types=1);

use PHPUnit\Framework\TestCase;
use ProcessWire\{InputfieldWrapper, Modules, ThreadsafeFileCounters, ThreadsafeRedisCounters, WireData, WireException};

require __DIR__ . '/stand_in.php';
foreach (glob('vendor/tallymark/tallymark/processwire/*/*.module.php') as $module) {
    require $module;
}

final class ModulesTest extends TestCase
{
    public function testFilesAreKeptInAssetsAndThePageSaysIfTheWebCanReadThem(): void
    {
        mkdir('assets');
        $module = self::files(getcwd() . '/assets/', '/assets/');
        $module->stock('s')->init(3);
        $this->assertSame([1, 11, 2], [$module->next('c'), $module->next('c', 1, 10), $module->stock('s')->reserve(2)]);
        $this->assertCount(1, glob('assets/counters/c-*.counter'));
        $this->assertStringContainsString('Require all denied', file_get_contents('assets/counters/.htaccess'));
        $this->assertStringContainsString('location ^~ /assets/counters/ { deny all; }', self::page($module)[0]->value);
        $this->assertStringContainsString('All is well', self::page(self::files(getcwd() . '/assets/', '/closed/none.x/'))[0]->value);
    }

    public function testThePageSaysIfTheStoreIsSuspended(): void
    {
        mkdir('restored/counters', recursive: true);
        file_put_contents('restored/counters/suspended', 'tallymark-status 1 crc32=' . hash('crc32b', 'restored') . " restored\n");
        $module = self::files(getcwd() . '/restored/', '/closed/none.x/');
        $this->assertStringContainsString('restored from a backup', self::page($module)[0]->value);
        $module->store()->resume();
        $this->assertStringContainsString('All is well', self::page($module)[0]->value);
    }

    public function testAFolderThatCannotBeMadeIsNamedAsText(): void
    {
        $module = self::files('/proc/<b>/', '/');
        $this->assertStringContainsString('cannot write the folder /proc/&lt;b&gt;/counters', self::page($module)[0]->value);
        $this->expectException(WireException::class);
        $module->next('c');
    }

    public function testRedisGoesByItsSettings(): void
    {
        $module = new ThreadsafeRedisCounters();
        $this->assertStringContainsString('address', $module->problems()[0]);
        $module->set('address', '127.0.0.1');
        $module->set('port', getenv('REDIS_PORT'));
        $module->stock('s')->init(3);
        $this->assertSame([1, 2, 3], [$module->next('c'), $module->next('c'), $module->stock('s')->available()]);
        [$address, $port, $status] = self::page($module);
        $this->assertSame(['address', 'port', 'Status'], [$address->name, $port->name, $status->label]);
        $module->set('address', '127.0.0.1/<b>');
        $this->assertSame('What needs fixing', self::page($module)[2]->label);
    }

    public function testTheClassesOfThreadSafeCountersUseTheInstalledModules(): void
    {
        mkdir('site');
        $redis = new ThreadsafeRedisCounters();
        $redis->set('address', '127.0.0.1');
        $redis->set('port', getenv('REDIS_PORT'));
        foreach (['File' => self::files(getcwd() . '/site/', '/'), 'Redis' => $redis] as $kind => $module) {
            try {
                new ("Threadsafe{$kind}Counter")('tickets');
                $this->fail('there was a default place');
            } catch (Tallymark\NotSetUp $error) {
                $this->assertStringContainsString("install the module Threadsafe{$kind}Counters", $error->getMessage());
            }
            Modules::$installed["Threadsafe{$kind}Counters"] = $module;
            (new ("Threadsafe{$kind}Counter")('tickets'))->init(3, true);
            // As a template names them, which is in ProcessWire's namespace.
            $tickets = new ("ProcessWire\\Threadsafe{$kind}Counter")('tickets');
            $this->assertSame(3, $tickets->reserve(5, ProcessWire\ThreadsafeCountersBase::ALLOW_PARTIAL_XFER));
            $this->assertSame(3, $module->stock('tickets')->reserved());
            $this->assertSame([1, 2], [["ProcessWire\\ThreadsafeCounters$kind", 'next']('page'), $module->next('page')]);
        }
        // A site that has named a place goes on counting there.
        putenv('TALLYMARK_STORE=file:' . getcwd() . '/named');
        $this->assertSame(1, ThreadsafeCountersFile::next('page'));
        putenv('TALLYMARK_STORE');
    }

    private static function files(string $path, string $url): ThreadsafeFileCounters
    {
        $urls = (object) ['assets' => $url, 'httpAssets' => 'http://127.0.0.1:' . getenv('WEB_PORT') . $url];
        WireData::$config = (object) ['paths' => (object) ['assets' => $path], 'urls' => $urls];
        return new ThreadsafeFileCounters();
    }

    private static function page(object $module): array
    {
        $module->getModuleConfigInputfields($form = new InputfieldWrapper());
        return $form->fields;
    }
}
