//! Prometheus's checker of metrics. Its package is only unpacked, since installing it can start a server.

use std::fs;

use super::{apt, succeeds};
use crate::run::{Outcome, command, run, tools_dir};

pub fn is_present() -> bool {
    succeeds("promtool --version")
}

pub fn install() -> Outcome {
    apt::updated("prometheus")?;
    // Later releases of Debian have it in a package of its own.
    let package = if succeeds("apt-cache show promtool") { "promtool" } else { "prometheus" };
    let folder = tools_dir().join("promtool");
    fs::create_dir_all(&folder).map_err(|why| format!("{}: {why}", folder.display()))?;
    let unpack = "dpkg-deb --fsys-tarfile *.deb | tar -x --strip-components=2 ./usr/bin/promtool";
    let script = format!("rm -f *.deb; apt-get -qq download {package} && {unpack} && rm *.deb");
    run(command("sh -c").arg(script).current_dir(folder))
}
