<?php
// Asks Redis, and answers after ?ms= milliseconds. A signal ends usleep early, hence the loop.
$cache = new Redis();
$cache->connect("redis");
$cache->incr("hits");
for ($end = microtime(true) + ($_GET["ms"] ?? 0) / 1000; microtime(true) < $end;) {
    usleep(50000);
}
echo "ok\n";
