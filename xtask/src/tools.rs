//! The programs that the checks need.

use std::path::Path;

use crate::run::{Outcome, command, output, run};

pub struct Tool {
    name: &'static str,
    /// Succeeds if the tool works here.
    probe: &'static str,
    source: Source,
}

enum Source {
    Command(&'static str),
    Debian(&'static str),
}

const fn tool(name: &'static str, probe: &'static str, source: Source) -> Tool {
    Tool { name, probe, source }
}

pub const FIRMWARE_TOOLS: &[Tool] = &[
    tool("arm-none-eabi-gcc", "arm-none-eabi-gcc --version", Source::Debian("gcc-arm-none-eabi")),
    tool("qemu-system-arm", "qemu-system-arm --version", Source::Debian("qemu-system-arm")),
    tool(
        "defmt-print",
        "defmt-print --version",
        Source::Command("cargo install --locked --debug defmt-print"),
    ),
    tool(
        "qemu-system-riscv32",
        "qemu-system-riscv32 --version",
        Source::Debian("qemu-system-misc"),
    ),
];

pub const FUZZ_TOOLS: &[Tool] = &[tool(
    "cargo-fuzz",
    "cargo fuzz --version",
    Source::Command("cargo install --locked cargo-fuzz"),
)];

pub const HOST_TOOLS: &[Tool] = &[
    tool("objcopy", "objcopy --version", Source::Debian("binutils")),
    tool("rustfmt", "cargo fmt --version", Source::Command("rustup component add rustfmt")),
    tool("clippy", "cargo clippy --version", Source::Command("rustup component add clippy")),
    tool(
        "cargo-nextest",
        "cargo nextest --version",
        Source::Command("cargo install --locked cargo-nextest"),
    ),
    tool("luacheck", "luacheck --version", Source::Debian("lua-check")),
    tool("redis-server", "redis-server --version", Source::Debian("redis-server")),
    tool("redis-cli", "redis-cli --version", Source::Debian("redis-tools")),
    tool(
        "Python's redis",
        "/usr/bin/python3 -c __import__('redis')",
        Source::Debian("python3-redis"),
    ),
    tool("chromium", "chromium --version", Source::Debian("chromium")),
    tool("chromedriver", "chromedriver --version", Source::Debian("chromium-driver")),
    tool("npm", "npm --version", Source::Debian("npm")),
    tool("Python's venv", "python3 -c __import__('ensurepip')", Source::Debian("python3-venv")),
    tool("php", "php --version", Source::Debian("php-cli")),
    tool("php-fpm", "php -r exit(glob('/usr/sbin/php-fpm*')?0:1);", Source::Debian("php-fpm")),
    tool(
        "composer",
        "composer --no-interaction --no-plugins --version",
        Source::Debian("composer"),
    ),
    tool("phpunit", "phpunit --version", Source::Debian("phpunit")),
    tool("cgi-fcgi", "which cgi-fcgi", Source::Debian("libfcgi-bin")),
    tool("valgrind", "valgrind --version", Source::Debian("valgrind")),
    tool("g++", "g++ --version", Source::Debian("g++")),
    tool("git", "git --version", Source::Debian("git")),
    tool("curl", "curl --version", Source::Debian("curl")),
    tool("socat", "socat -V", Source::Debian("socat")),
    tool("openssl", "openssl version", Source::Debian("openssl")),
    tool("shellcheck", "shellcheck --version", Source::Debian("shellcheck")),
    tool("strace, allowed to trace", "strace -o /dev/null true", Source::Debian("strace")),
    tool("faketime", "faketime -f +1d true", Source::Debian("faketime")),
    tool("ip", "ip -Version", Source::Debian("iproute2")),
    tool("script", "script --version", Source::Debian("bsdutils")),
    tool(
        "unshare, allowed to make user namespaces",
        "unshare -Urmn true",
        Source::Debian("util-linux"),
    ),
];

/// An error that names every missing tool, after trying to install them if asked to.
pub fn ensure(tools: &[Tool], install: bool) -> Outcome {
    if install {
        let mut packages = Vec::new();
        for tool in missing(tools) {
            match tool.source {
                Source::Command(words) => run(&mut command(words))?,
                Source::Debian(package) => packages.push(package),
            }
        }
        install_debian(&packages)?;
    }
    let names: Vec<&str> = missing(tools).map(|tool| tool.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    let advice = if install { "" } else { "; `cargo xtask test-all --install` installs them" };
    Err(format!("missing tools: {}{advice}", names.join("; ")))
}

/// Installs exactly these packages under `prefix`.
pub fn from_conda_forge(prefix: &Path, packages: &[String]) -> Outcome {
    let create = "micromamba create --yes --channel conda-forge --no-deps --prefix";
    run(command(create).arg(prefix).args(packages))
}

fn missing(tools: &[Tool]) -> impl Iterator<Item = &Tool> {
    tools.iter().filter(|tool| output(&mut command(tool.probe)).is_none())
}

fn install_debian(packages: &[&str]) -> Outcome {
    if packages.is_empty() {
        return Ok(());
    }
    let sudo = if output(&mut command("id -u")).as_deref() == Some("0") { "" } else { "sudo" };
    let apt = format!("{sudo} env DEBIAN_FRONTEND=noninteractive apt-get");
    run(&mut command(&format!("{apt} update")))?;
    run(command(&format!("{apt} install --yes --no-install-recommends")).args(packages))
}
