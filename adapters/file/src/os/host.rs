use std::net::{IpAddr, Ipv4Addr};

/// Who and where this process is, as idworker names it.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// Every IPv4 address but loopback, in the system's order.
    pub addresses: Vec<Ipv4Addr>,
    pub user: String,
}

impl Host {
    /// A host whose interfaces cannot be listed counts as having no address.
    pub fn detect() -> Self {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let addresses = interfaces.iter().filter_map(|interface| match interface.ip() {
            IpAddr::V4(address) if !address.is_loopback() => Some(address),
            _ => None,
        });
        // Java says `?` for a user without a name.
        let user = user_name().unwrap_or_else(|| "?".into()).replace(['/', '\0'], "_");
        Self { addresses: addresses.collect(), user }
    }

    /// Whether an owner's name has one of this host's addresses, as far as it has any.
    pub fn may_be(&self, owner: &str) -> bool {
        let is_its = |address: &Ipv4Addr| owner.starts_with(&format!("{address}."));
        self.addresses.is_empty() || self.addresses.iter().any(is_its)
    }

    /// `<ipv4>.<user>`.
    pub fn owner(&self) -> String {
        format!("{}.{}", self.addresses.first().unwrap_or(&Ipv4Addr::LOCALHOST), self.user)
    }
}

/// Java asks the user database, not the environment.
#[cfg(unix)]
fn user_name() -> Option<String> {
    loop {
        match nix::unistd::User::from_uid(nix::unistd::getuid()) {
            Err(nix::errno::Errno::EINTR) => {}
            found => return Some(found.ok()??.name),
        }
    }
}

#[cfg(not(unix))]
fn user_name() -> Option<String> {
    std::env::var("USERNAME").ok()
}
