<?php

// Lists the PHP package's classes, less what is marked @internal, in the form of listing.py.

declare(strict_types=1);

$package = dirname(__DIR__, 2) . '/adapters/php';
require dirname(__DIR__) . '/bindings/php/stand_in.php';

$files = [];
$folders = ['src/*' => 'Tallymark\\', 'aliases/*' => '', 'processwire/*/*' => 'ProcessWire\\'];
foreach ($folders as $pattern => $namespace) {
    foreach (glob("$package/$pattern.php") as $file) {
        $files[$namespace . strtok(basename($file), '.')] = $file;
    }
}
spl_autoload_register(fn (string $class) => require $files[$class]);

function isOffered(Reflector $item): bool
{
    return !str_contains((string) $item->getDocComment(), '@internal')
        && ($item instanceof ReflectionClass || ($item->isPublic() && !$item->getDeclaringClass()->isInternal()));
}

/** @return iterable<string, string> Subjects and their facts. */
function facts(ReflectionClass $class): iterable
{
    $name = $class->name;
    yield $name => $class->isInstantiable() ? 'class that can be constructed' : 'class';
    if (!$class->isFinal()) {
        yield $name => 'can be extended';
    }
    foreach (class_parents($name) + class_implements($name) as $parent) {
        yield $name => "is a $parent";
    }
    foreach (array_filter($class->getReflectionConstants(), 'isOffered') as $constant) {
        yield "$name::$constant->name" => '= ' . json_encode($constant->getValue());
    }
    foreach (array_filter($class->getProperties(), 'isOffered') as $property) {
        yield "$name::\$$property->name" => "is {$property->getType()}";
    }
    foreach (array_filter($class->getMethods(), 'isOffered') as $method) {
        foreach (signature($method) as $fact) {
            yield "$name::$method->name" => $fact;
        }
    }
}

/** @return iterable<string> */
function signature(ReflectionMethod $method): iterable
{
    yield ($method->isStatic() ? 'static ' : '') . 'method that returns ' . ($method->getReturnType() ?? 'anything');
    foreach ($method->getParameters() as $at => $parameter) {
        yield "takes {$parameter->getType()} \$$parameter->name at $at";
        if ($parameter->isDefaultValueAvailable()) {
            yield "defaults \$$parameter->name=" . json_encode($parameter->getDefaultValue());
        } elseif (!$parameter->isOptional()) {
            yield "demands \$$parameter->name";
        }
    }
}

foreach (array_keys($files) as $name) {
    $class = new ReflectionClass($name);
    foreach (isOffered($class) ? facts($class) : [] as $subject => $fact) {
        echo "$subject | $fact\n";
    }
}
