//! Everything that the checks take from the machine, beyond Rust, a C compiler and a base system.

use super::{Source, Tool, postgres_programs, promtool};
use crate::{javascript, python, run::Outcome, targets};

pub const CLIPPY: &[Tool] = &[
    Tool { name: "rustfmt", source: Source::Rustup { probe: "cargo fmt --version" } },
    Tool { name: "clippy", source: Source::Rustup { probe: "cargo clippy --version" } },
];
pub const NEXTEST: &[Tool] = &[from_crate("cargo-nextest", "0.9.132")];
pub const DENY: &[Tool] = &[from_crate("cargo-deny", "0.19.0")];
pub const FUZZ: &[Tool] = &[from_crate("cargo-fuzz", "0.13.2"), GPP];
pub const TARGETS: &[Tool] =
    &[custom("Rust's other targets", targets::are_present, targets::install)];

pub const LINTERS: &[Tool] =
    &[debian("lua-check", "luacheck --version"), debian("shellcheck", "shellcheck --version")];

pub const JAVASCRIPT: &[Tool] = &[
    debian("npm", "npm --version"),
    custom("JavaScript's test tools", javascript::is_present, javascript::install),
];

pub const BOARDS: &[Tool] = &[
    debian("gcc-arm-none-eabi", "arm-none-eabi-gcc --version"),
    debian("cmake", "cmake --version"),
    debian("make", "make --version"),
    debian("qemu-system-arm", "qemu-system-arm --version"),
    debian("qemu-system-misc", "qemu-system-riscv32 --version"),
    debian("binutils", "objcopy --version"),
    from_crate("defmt-print", "1.2.0"),
];

pub const AARCH64: &[Tool] = &[
    debian("gcc-aarch64-linux-gnu", "aarch64-linux-gnu-gcc --version"),
    debian("libc6-dev-arm64-cross", "test -e /usr/aarch64-linux-gnu/include/stdio.h"),
    debian("qemu-user", "qemu-aarch64 --version"),
];

pub const REDIS: &[Tool] = &[
    debian("redis-server", "redis-server --version"),
    debian("redis-tools", "redis-cli --version"),
];

/// Any server that is new enough will do, as it may conflict with Debian's `postgresql`.
pub const POSTGRES: &[Tool] = &[
    searched("postgresql", || postgres_programs::postgres().is_some()),
    searched("pgbouncer", || postgres_programs::pgbouncer().is_some()),
];

pub const FAULTS: &[Tool] = &[
    debian("faketime", "faketime -f +1d true"),
    debian("iproute2", "ip -Version"),
    MOUNT,
    UNSHARE,
    NAMESPACES,
];

pub const PROGRAM_TESTS: &[Tool] = &[
    debian("bsdutils", "script --version"),
    debian("chromium", "chromium --version"),
    debian("chromium-driver", "chromedriver --version"),
    debian("curl", "curl --version"),
    debian("mosquitto", "test -x /usr/sbin/mosquitto"),
    debian("mosquitto-clients", "test -x /usr/bin/mosquitto_pub"),
    debian("openssl", "openssl version"),
    custom("promtool", promtool::is_present, promtool::install),
    debian("python3-redis", "/usr/bin/python3 -c __import__('redis')"),
    debian("socat", "socat -V"),
    debian("strace", "strace --version"),
    permission("tracing", "strace", "strace -o /dev/null true"),
];

pub const PYTHON: &[Tool] = &[
    debian("python3-venv", "python3 -c __import__('ensurepip')"),
    custom("Python's test tools", python::is_present, python::install),
];

pub const PHP: &[Tool] = &[debian("php-cli", "php --ri ffi")];

pub const COMPOSER: &[Tool] = &[
    debian("composer", "composer --no-interaction --no-plugins --version"),
    debian("php-zip", "php --ri zip"),
];

pub const BINDINGS: &[Tool] = &[
    GPP,
    debian("libfcgi-bin", "which cgi-fcgi"),
    debian("php-fpm", "php -r exit(glob('/usr/sbin/php-fpm*')?0:1);"),
    debian("phpunit", "phpunit --version"),
    debian("tzdata", "test -e /usr/share/zoneinfo/UTC"),
    debian("valgrind", "valgrind --version"),
    MOUNT,
    UNSHARE,
    NAMESPACES,
];

pub const GIT: &[Tool] = &[debian("git", "git --version")];

const GPP: Tool = debian("g++", "g++ --version");
const MOUNT: Tool = debian("mount", "mount --version");
const UNSHARE: Tool = debian("util-linux", "unshare --version");
const NAMESPACES: Tool =
    permission("user namespaces", "unshare", "unshare -Urmnp --kill-child true");

const fn debian(package: &'static str, probe: &'static str) -> Tool {
    Tool { name: package, source: Source::Debian { package, probe } }
}

const fn searched(package: &'static str, is_present: fn() -> bool) -> Tool {
    Tool { name: package, source: Source::Searched { package, is_present } }
}

const fn from_crate(name: &'static str, version: &'static str) -> Tool {
    Tool { name, source: Source::Crate { version } }
}

const fn permission(name: &'static str, program: &'static str, probe: &'static str) -> Tool {
    Tool { name, source: Source::Permission { program, probe } }
}

const fn custom(name: &'static str, is_present: fn() -> bool, install: fn() -> Outcome) -> Tool {
    Tool { name, source: Source::Custom { is_present, install } }
}
