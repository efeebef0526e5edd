<?php

// For opcache.preload. With ffi.enable=preload, PHP's default, only code that was preloaded may use FFI.

declare(strict_types=1);

foreach (glob(__DIR__ . '/src/*.php') ?: [] as $file) {
    opcache_compile_file($file);
}
