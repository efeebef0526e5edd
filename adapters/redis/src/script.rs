//! The Lua scripts. Redis has no `require`, so each file is a function that is given what it needs.

macro_rules! module {
    ($name:literal, $arguments:literal) => {
        concat!(
            "(function(...)\n",
            include_str!(concat!("../lua/", $name, ".lua")),
            "end)(",
            $arguments,
            ")\n"
        )
    };
}

pub(crate) const POOL: &str = concat!(
    "local node = ",
    module!("node", ""),
    "local stretches = ",
    module!("stretches", ""),
    "return ",
    module!("pool", "node, stretches")
);

pub(crate) const POOL_FIELDS: &str =
    concat!("local node = ", module!("node", ""), "return ", module!("pool_fields", "node"));

pub(crate) const BEFORE_SNAPSHOT: &str =
    concat!("local node = ", module!("node", ""), "return ", module!("before_snapshot", "node"));

pub(crate) const STORE: &str = concat!(
    "local fast_reply = ",
    module!("store/next", ""),
    "if fast_reply then return fast_reply end\n",
    "local node = ",
    module!("node", ""),
    "local records = ",
    module!("store/records", ""),
    "local status = ",
    module!("store/status", "records"),
    "local history = ",
    module!("store/history", "records, status"),
    "local function load_rules(now, kept_until)\n",
    "local operations = {}\n",
    "local integers = ",
    module!("store/integers", ""),
    "local _ = ",
    module!("store/counters", "operations, records, integers"),
    "local stocks = ",
    module!("store/stocks", "operations, records"),
    "local holds = ",
    module!("store/holds", "operations, records, stocks, now, kept_until, status.is_suspended"),
    // A listing is always alone in its call, and other calls are faster without its functions.
    "if ARGV[7] and ARGV[7]:find('^list_') then local _ = ",
    module!("store/listings", "operations, records, stocks, now"),
    "end return ",
    module!("store/keys", "operations, records, integers, stocks, now, kept_until"),
    ", ",
    module!("store/sweep", "records, stocks, holds, now"),
    "end\n",
    "local function load_admin() return ",
    module!("store/admin", "status"),
    "end return ",
    module!("store/main", "node, records, status, history, load_rules, load_admin"),
);

#[derive(Debug)]
pub(crate) struct Script {
    pub source: &'static str,
    pub sha: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Self { source, sha: redis::Script::new(source).get_hash().to_owned() }
    }
}
