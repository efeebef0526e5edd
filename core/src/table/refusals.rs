use crate::{HoldState, Refusal};

macro_rules! refusals {
    ($($code:literal $class:ident $variant:ident $({ $($field:ident: $detail:ident),* })?;)*) => {
        impl Refusal {
            /// Its code in the HTTP API and the bindings, such as `too_few_available`. Unlike its
            /// message, that never changes.
            pub const fn code(&self) -> &'static str {
                match self { $(Self::$variant { .. } => $code,)* }
            }
        }

        impl RefusalClass {
            /// The class of `refusal`.
            pub const fn of(refusal: Refusal) -> Self {
                match refusal { $(Refusal::$variant { .. } => Self::$class,)* }
            }
        }

        impl RefusalDetails {
            /// The code of every refusal.
            pub const CODES: &[&str] = &[$($code),*];

            /// The details that `refusal` has.
            pub const fn of(refusal: Refusal) -> Self {
                const NONE: RefusalDetails =
                    RefusalDetails { item: None, units: None, state: None, revision: None };
                match refusal {$(
                    Refusal::$variant $({ $($field),* })? => {
                        Self { $($($detail: Some($field),)*)? ..NONE }
                    }
                )*}
            }

            /// The refusal with this code. `None` if there is none, or if it needs a missing detail.
            pub fn into_refusal(self, code: &str) -> Option<Refusal> {
                Some(match code {
                    $($code => Refusal::$variant $({ $($field: self.$detail?),* })?,)*
                    _ => return None,
                })
            }
        }
    };
}

refusals! {
    "name_length"           BadInput  NameLength;
    "name_control"          BadInput  NameControl;
    "zero_step"             BadInput  ZeroStep;
    "amount_too_large"      BadInput  AmountTooLarge;
    "overflow"              Conflict  Overflow;
    "no_counter"            NotFound  NoCounter;
    "no_stock"              NotFound  NoStock;
    "stock_exists"          Conflict  StockExists;
    "stock_in_use"          Conflict  StockInUse;
    "too_few_reserved"      Conflict  TooFewReserved { reserved: units };
    "stock_full"            Conflict  StockFull;
    "counter_exists"        Conflict  CounterExists;
    "too_few_outside_holds" Conflict  TooFewOutsideHolds { reserved: units };
    "below_reserved"        Conflict  BelowReserved { shortfall: units };
    "stock_held"            Conflict  StockHeld;
    "bad_key"               BadInput  BadKey;
    "key_reused"            KeyReused KeyReused;
    "no_key"                NotFound  NoKey;
    "item_count"            BadInput  ItemCount;
    "empty_item"            BadInput  EmptyItem { item: item };
    "repeated_item"         BadInput  RepeatedItem { item: item };
    "bad_ttl"               BadInput  BadTtl;
    "nothing_to_complete"   BadInput  NothingToComplete;
    "bad_record"            BadInput  BadRecord;
    "no_hold"               NotFound  NoHold;
    "no_item_stock"         Conflict  NoItemStock { item: item };
    "too_few_available"     Conflict  TooFewAvailable { item: item, available: units };
    "too_few_held"          Conflict  TooFewHeld { item: item, held: units };
    "item_not_reserved"     Conflict  ItemNotReserved { item: item };
    "other_items"           Conflict  OtherItems;
    "completed_otherwise"   Conflict  CompletedOtherwise;
    "hold_ended"            Conflict  HoldEnded { state: state };
    "nothing_to_hold"       BadInput  NothingToHold;
    "below_completed"       Conflict  BelowCompleted { completed: units };
    "stale_revision"        Conflict  StaleRevision { revision: revision };
    "bad_note"              BadInput  BadNote;
    "operation_count"       BadInput  OperationCount;
    "key_in_transaction"    BadInput  KeyInTransaction;
    "not_in_transaction"    BadInput  NotInTransaction;
    "no_units"              BadInput  NoUnits;
    "already_applied"       Conflict  AlreadyApplied;
    "bad_pattern"           BadInput  BadPattern;
    "number_field_count"    BadInput  NumberFieldCount;
    "bad_width"             BadInput  BadWidth;
    "bad_date"              BadInput  BadDate;
    "no_date"               BadInput  NoDate;
    "unknown_time_zone"     BadInput  UnknownTimeZone;
    "needs_upgrade"         Conflict  NeedsUpgrade;
    "journal_off"           Conflict  JournalOff;
    "bad_cursor"            BadInput  BadCursor;
    "trimmed_cursor"        BadInput  TrimmedCursor;
    "foreign_cursor"        BadInput  ForeignCursor;
    "no_device"             NotFound  NoDevice;
    "device_exists"         Conflict  DeviceExists;
    "device_revoked"        Conflict  DeviceRevoked;
    "no_levels"             BadInput  NoLevels;
    "lent_hold"             Conflict  LentHold;
    "lent_stock"            Conflict  LentStock;
}

/// What kind of refusal it is, which decides its HTTP status and its status in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalClass {
    /// The request is wrong in itself, whatever the store holds.
    BadInput,
    /// What it names does not exist.
    NotFound,
    /// Its request key was used for another change.
    KeyReused,
    /// The present state does not allow it.
    Conflict,
}

/// What a refusal says beside its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefusalDetails {
    /// Which of a hold's items it is about, from 0.
    pub item: Option<u16>,
    /// How many units there are, where there are too few.
    pub units: Option<u64>,
    /// How the hold ended.
    pub state: Option<HoldState>,
    /// The revision that the hold has.
    pub revision: Option<u32>,
}
