<?php

// The file that programs written for Thread-Safe Counters require. It makes every class available.

declare(strict_types=1);

require_once __DIR__ . '/autoload.php';
