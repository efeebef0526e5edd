use tallymark_core::{
    Stock,
    lending::{LineError, Totals},
};

/// The `op` of the journal's entry for a stock that an answer changed.
pub const GATEWAY_ACCEPT: &str = "gateway_accept";

/// What an answer did to a [`Gateway`](super::Gateway).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayUpdate {
    /// The stocks whose figures or level changed, in the order of their names.
    pub changes: Vec<GatewayChange>,
    /// The stocks that it could not take. Their units stay held on the server.
    pub skipped: Vec<(String, LineError)>,
    pub(super) had_forgotten: bool,
}

/// What an answer did to one lent stock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayChange {
    /// The stock's name.
    pub name: String,
    /// By how many units the total granted rose.
    pub received: u64,
    /// The units that it took off sale, which the server gets back with the next report.
    pub withdrawn: u64,
    /// The stock afterwards.
    pub stock: Stock,
    /// Its totals afterwards.
    pub totals: Totals,
    /// The most unsold units that it keeps.
    pub level: u64,
}

impl GatewayUpdate {
    /// Whether the server has yet to hear that units were withdrawn, or that the store had forgotten
    /// something. Withdrawn units are for sale nowhere until the next report arrives.
    pub fn is_report_due(&self) -> bool {
        self.had_forgotten || self.changes.iter().any(|change| change.withdrawn > 0)
    }

    /// Whether the server knew of sales or returns that the store had forgotten. The store has then
    /// taken nothing of the answer, and is suspended.
    pub fn had_forgotten(&self) -> bool {
        self.had_forgotten
    }
}

impl GatewayChange {
    /// For its entry in the journal.
    pub(crate) fn note(&self) -> String {
        let Self { totals: Totals { granted, sold, returned }, level, .. } = self;
        format!("granted={granted} sold={sold} returned={returned} level={level}")
    }
}
