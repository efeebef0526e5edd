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

/// A table of functions that each load a file of the store, for a call that needs it.
macro_rules! lazy_modules {
    ($($name:literal)*) => {
        concat!(
            "{\n",
            $($name, " = function(...)\n", include_str!(concat!("../lua/store/", $name, ".lua")), "end,\n",)*
            "}\n"
        )
    };
}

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
    "local modules = ",
    lazy_modules!(
        "admin" "counters" "devices" "digest" "expiry" "hold_operations" "holds" "integers"
        "journal" "journal_pages" "journal_table" "keys" "listings" "operations" "requests"
        "stock_index" "stock_operations" "stocks" "sweep" "transactions"
    ),
    "return ",
    module!("store/main", "node, records, status, history, modules"),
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
