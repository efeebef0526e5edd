//! Whether the store is suspended, and the operations on the store as a whole.

use tallymark_std::StoreStatus;

wire! {
    pub struct Status {
        pub suspended: bool,
        /// Any of `moved`, `rolled_back`, `importing` and `restored`.
        pub reasons: Vec<String>,
        /// What happened and what to do, while it is suspended.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub remedy: Option<String>,
        /// The whole status, as the store records it.
        pub text: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct ReplaceStatus {
        /// The `text` that the status must still have.
        pub old: String,
        pub new: String,
    }

    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct Resume {
        /// Resume a store that has moved, although the new store gives out the same values.
        #[serde(default)]
        pub force: bool,
    }

    pub struct Resumed {
        /// The reasons for which it was suspended.
        pub lifted: Vec<String>,
    }

    pub struct Changed {
        pub changed: bool,
    }
}

impl From<&StoreStatus> for Status {
    fn from(status: &StoreStatus) -> Self {
        Self {
            suspended: status.is_suspended(),
            reasons: status.reasons().map(|reason| reason.name().into()).collect(),
            remedy: status.check_open().err().map(|error| error.to_string()),
            text: status.to_string(),
        }
    }
}
