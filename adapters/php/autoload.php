<?php

// Loads the package's classes where Composer does not.

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    if (preg_match('/^(Tallymark\\\\|ProcessWire\\\\)?(\w+)$/', $class, $parts) !== 1) {
        return;
    }
    [, $namespace, $name] = $parts;
    $file = __DIR__ . ($namespace === 'Tallymark\\' ? '/src' : '/aliases') . "/$name.php";
    if (!($namespace === 'Tallymark\\' || str_starts_with($name, 'Threadsafe')) || !is_file($file)) {
        return;
    }
    if ($namespace === 'ProcessWire\\') {
        // A site's templates are in this namespace, and PHP looks for a class in no other.
        class_alias($name, $class);
    } else {
        require_once $file;
    }
});
